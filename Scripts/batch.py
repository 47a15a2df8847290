"""Run a batch in Slicer, with no dialogs. Keep this file ASCII: Slicer reads it by the locale.

Slicer --no-splash --no-main-window --python-script Scripts/batch.py -- IN -o OUT [--scenes]
"""

import sys
import traceback
from pathlib import Path


def main() -> int:
    try:
        sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
        from CephCommon.worker import batch

        return batch.main(sys.argv[1:])
    except KeyboardInterrupt:
        return 130
    except Exception:  # Slicer would print it, and then stay open for ever.
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    sys.exit(main())
