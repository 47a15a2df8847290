"""Time Analyse in desktop Slicer beside the warm library, on the same file.

``SLICER=/path/to/Slicer python -m Benchmarks.desktop_analyse`` analyses a scan once in each, to
warm them, and then lets them take turns. Slicer gets an empty scene and loads the scan anew each
time. Its time runs from the click until the last view is on the screen, and so includes rendering.
"""

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import cephalo
from Benchmarks import desktop_setup
from Benchmarks.timing import timed

MOST_TIMES_AS_LONG = 1.3
ROUNDS = 7
_SECONDS_TO_REST = 1.5
_START_PROBE = """
from Benchmarks.desktop_probe import AnalyseProbe

probe = AnalyseProbe(widget("Analyse"))
"""


def time_window(app: Any, scan: Path) -> dict[str, float]:
    """Load and analyse a scan, and give the seconds until the task ends and until all shows."""
    app.reset()
    app.load_volume(scan)
    time.sleep(_SECONDS_TO_REST)
    app.click("Analyse")
    app.settle()
    if message := app.dialog():
        raise SystemExit(f"Slicer did not analyse the scan: {message}")
    time.sleep(_SECONDS_TO_REST)
    return dict(app.run("probe.seconds"))


def time_library(scan: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return timed(partial(cephalo.analyze, scan, folder))


def main() -> int:
    parser = argparse.ArgumentParser("python -m Benchmarks.desktop_analyse", description=__doc__)
    scan = desktop_setup.chosen_scan(parser)
    os.environ["CEPHALO_CACHE"] = ""
    print(f"Median of {ROUNDS} turns; load average {os.getloadavg()[0]:.1f} at the start")
    with desktop_setup.driver().start_desktop() as app:
        app.open_module("CephDRR")
        app.run(_START_PROBE)
        first, *turns = [(time_window(app, scan), time_library(scan)) for _ in range(ROUNDS + 1)]
    window, library = median(w["shown"] for w, _ in turns), median(each for _, each in turns)
    print(f"Analyse in Slicer, the first scan {first[0]['shown']:6.2f} s")
    print(f"Analyse in Slicer, later scans    {window:6.2f} s")
    rendering = median(w["shown"] - w["done"] for w, _ in turns)
    print(f"  of which the last rendering     {rendering:6.2f} s")
    print(f"cephalo.analyze, warm             {library:6.2f} s")
    met = window / library <= MOST_TIMES_AS_LONG
    verdict = "met" if met else "NOT MET"
    print(f"Ratio {window / library:.2f}; at most {MOST_TIMES_AS_LONG}: {verdict}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
