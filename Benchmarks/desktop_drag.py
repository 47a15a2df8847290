"""Time a drag in desktop Slicer, from the mouse to the numbers, with rendering.

``SLICER=/path/to/Slicer python -m Benchmarks.desktop_drag`` analyses a scan, drags B with the real
mouse in each module, and fails if a median is not under the target. Processor time is that of all
Slicer's threads, and so includes rendering where there is no graphics card. The part of it that
comes before any rendering is given as Computing.
"""

import argparse
import os
import sys
import time
from typing import Any

import numpy as np

from Benchmarks import desktop_setup

TARGET_MS = 33
DRAGS, MOVES, STEP_PIXELS = 2, 12, 3
_SECONDS_BETWEEN_MOVES = 0.2
_START_PROBE = """
from Benchmarks.drag_probe import DragProbe

def numbers():
    rows = range(table.rowCount)
    return " ".join(table.item(row, column).text() for row in rows for column in (0, 1))

table = widget("measurementTable")
probe = DragProbe(slice_widget().sliceView(), numbers)
"""


def time_moves(app: Any) -> list[dict[str, Any]]:
    """Drag B forward and back. Each move must be rendered, and must show new numbers."""
    timed = []
    for turn in range(DRAGS):
        x, y = app.point("B")
        direction = 1 if turn % 2 == 0 else -1
        numbers = app.run("numbers()")
        for _ in app.dragging((x, y), (x + direction * MOVES * STEP_PIXELS, y), MOVES):
            time.sleep(_SECONDS_BETWEEN_MOVES)
            move = app.run("probe.moves[-1]")
            if not move["rendered"] or move["numbers"] == numbers:
                raise SystemExit(f"The window did not follow the drag: {move}")
            numbers = move["numbers"]
            timed.append(move)
    return timed


def main() -> int:
    parser = argparse.ArgumentParser("python -m Benchmarks.desktop_drag", description=__doc__)
    scan = desktop_setup.chosen_scan(parser)
    driver, met = desktop_setup.driver(), True
    print(f"{DRAGS * MOVES} moves a module; load average {os.getloadavg()[0]:.1f} at the start")
    print(f"Milliseconds     Median     95%  Processor  Computing  Under {TARGET_MS}")
    with driver.start_desktop() as app:
        app.open_module("CephDRR")
        app.load_volume(scan)
        app.click("Analyse")
        app.settle()
        app.run(_START_PROBE)
        for module in driver.MODULES:
            app.open_module(module)
            moves = time_moves(app)
            median, slow = np.percentile([move["wall_ms"] for move in moves], [50, 95])
            processor = np.median([move["processor_ms"] for move in moves])
            computing = np.median([move["computing_ms"] for move in moves])
            verdict = "yes" if median < TARGET_MS else "NO"
            figures = f"{median:>8.1f}{slow:>8.1f}{processor:>11.1f}{computing:>11.1f}"
            print(f"{module:<15}{figures}  {verdict}", flush=True)
            met = met and bool(median < TARGET_MS)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
