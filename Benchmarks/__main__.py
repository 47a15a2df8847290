"""Time Cephalo and the paper's stack in turn, and print each requirement beside its figure."""

import argparse
import os
import sys
import tempfile
import warnings
from pathlib import Path

from Benchmarks import head, processes, warm
from Benchmarks.table import HEADER, Row
from cephalo.core.threads import cores


def main() -> int:
    parser = argparse.ArgumentParser("python -m Benchmarks", description=__doc__)
    parser.add_argument("scan", nargs="?", type=Path, default=head.real_head(), help="a head")
    parser.add_argument("--repeats", type=int, default=5, help="runs to a median (default 5)")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not arguments.scan.exists():
        parser.error(f"{arguments.scan} is absent; give a scan, or set CEPHALO_DATA")
    warnings.filterwarnings("ignore", "builtin type")  # ITK's bindings warn as they load.
    size, repeats, met = " x ".join(map(str, head.SIZE)), arguments.repeats, True
    print(f"{arguments.scan.name} as {size} int16 at {head.VOXEL_MM} mm; {cores()} cores")
    print(f"Medians of {repeats}\n\n{HEADER}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CEPHALO_CACHE"] = scratch
        scan = head.write_resampled(head.read_scan(arguments.scan), Path(scratch) / "head.nrrd")
        notes = []
        for part in (warm.measure, processes.measure):
            for line in part(scan, repeats):
                if isinstance(line, Row):
                    print(line, flush=True)
                    met &= bool(line.met)
                else:
                    notes.append(line)
    print("", *notes, sep="\n")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
