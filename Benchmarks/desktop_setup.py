"""The benchmarks of desktop Slicer get their scan and their driver here."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from Benchmarks import head


def chosen_scan(parser: argparse.ArgumentParser) -> Path:
    """Read the command line, and end with an error if the scan or Slicer is lacking."""
    parser.add_argument("scan", nargs="?", type=Path, default=head.real_head(), help="a head")
    scan: Path = parser.parse_args().scan
    if not os.environ.get("SLICER"):
        parser.error("set SLICER to desktop Slicer's executable")
    if not scan.exists():
        parser.error(f"{scan} is absent; give a scan, or set CEPHALO_DATA")
    return scan.resolve()


def driver() -> ModuleType:
    """Import the desktop tests' driver, which works Slicer with a real mouse."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "Testing"))
    return import_module("desktop.driver")
