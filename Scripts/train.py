"""The same as ``cephalo train``, from a clone, under python, PythonSlicer or torchrun.

python Scripts/train.py AARIZ_FOLDER -o run
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from cephalo.cli.main import main

    sys.exit(main(["train", *sys.argv[1:]]))
