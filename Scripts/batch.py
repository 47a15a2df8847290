"""Run a batch in Slicer, with no dialogs. Keep this file ASCII: Slicer reads it by the locale.

Slicer --no-splash --no-main-window --python-script Scripts/batch.py -- IN -o OUT [--scenes]
"""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    command = runpy.run_path(str(Path(__file__).with_name("command.py")))
    sys.exit(command["main"]("batch"))
