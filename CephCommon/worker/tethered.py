"""This script runs the ``cephalo`` command for a Slicer with no window, and ends when Slicer does.

Slicer starts its Python through a launcher that passes on no signal. So the script keeps writing a
heartbeat to its output, which fails as soon as Slicer is no longer there to read it.
"""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

HEARTBEAT = b"\0"
_SECONDS_BETWEEN_BEATS = 0.2


def _end_with_slicer() -> None:
    with suppress(OSError):
        while True:
            os.write(1, HEARTBEAT)
            time.sleep(_SECONDS_BETWEEN_BEATS)
    os._exit(1)  # A batch's workers then end too, since their input closes.


if __name__ == "__main__":
    threading.Thread(target=_end_with_slicer, daemon=True).start()
    os.environ.pop("ITK_AUTOLOAD_PATH", None)  # Slicer's plugin can crash any other ITK.
    sys.path[0] = str(Path(__file__).resolve().parents[2])

    from cephalo.cli.main import main

    sys.exit(main())
