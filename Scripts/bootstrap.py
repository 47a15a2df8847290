"""Install Cephalo into this clone's .venv, then run its demo or its tests.

python Scripts/bootstrap.py demo
python Scripts/bootstrap.py test
"""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TASKS = {
    "demo": (".", ["cephalo", "demo", "-o", "demo"]),
    "test": (".[dev]", ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    options, extra = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036
        parser.error("Cephalo needs Python 3.11 or newer")
    programs = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
    if not any(programs.glob("pip*")):
        venv.create(programs.parent, with_pip=True, symlinks=os.name != "nt")
    target, command = TASKS[options.task]
    python = [str(programs / "python"), "-m"]
    print(f"Installing {target} into {programs.parent} ...", flush=True)
    status = subprocess.call([*python, "pip", "install", "--quiet", "--editable", target], cwd=ROOT)
    return status or subprocess.call([*python, *command, *extra], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
