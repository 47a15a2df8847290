"""``python -m host SCRIPT ARGUMENTS...``, as ``Slicer --no-main-window --python-script``."""

import runpy
import sys
import traceback

from host.application import Application

STAYS_OPEN = 99

application = Application(windowed=False)
sys.argv = sys.argv[1:]
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
except Exception:
    traceback.print_exc()
sys.exit(STAYS_OPEN)
