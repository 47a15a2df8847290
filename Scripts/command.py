"""Run any cephalo command in Slicer. Keep this file ASCII: Slicer reads it by the locale.

Slicer --no-splash --no-main-window --python-script Scripts/command.py -- study TABLE -o OUT
"""

import sys
import traceback
from pathlib import Path


def main(*leading_words: str) -> int:
    """Run the script's arguments as a command, after any leading words, and give its status."""
    arguments = sys.argv[2:] if sys.argv[1:2] == ["--"] else sys.argv[1:]
    try:
        sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
        from CephCommon.worker import headless

        return headless.main([*leading_words, *arguments])
    except KeyboardInterrupt:
        return 130
    except Exception:  # Slicer would print it, and then stay open for ever.
        traceback.print_exc()
        return 1


if __name__ == "__main__":
    sys.exit(main())
