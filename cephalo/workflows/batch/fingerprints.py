"""Compute the digests that tell whether an input has changed."""

import glob
import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from cephalo.io.files import file_digest
from cephalo.workflows.batch.finding import is_litter

_DATA_FILE = re.compile(rb"^(?:ElementDataFile\s*=|data ?file:)\s*(.+?)\s*$", re.MULTILINE)


def digest(*values: object) -> str:
    """Compute a digest of plain values."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def stamp(image: Path) -> str:
    """Compute a digest of the names, sizes and dates of an image's files."""

    def of(path: Path) -> object:
        status = path.stat()
        return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns

    return _over(image, of)


def content(image: Path) -> str:
    """Compute a digest of the bytes of an image's files."""
    return _over(image, file_digest)


def _over(image: Path, of: Callable[[Path], object]) -> str:
    try:
        return digest([of(path) for path in _files(image)])
    except OSError:
        return "unreadable"


def _files(image: Path) -> list[Path]:
    """List every file that reading the image may read."""
    folder = image.parent if image.name.lower() == "dicomdir" else image
    if folder.is_dir():
        return sorted(p for p in folder.rglob("*") if p.is_file() and not is_litter(p.name))
    if image.suffix.lower() not in (".mhd", ".nhdr"):
        return [image]
    header = image.read_bytes()
    if (named := _DATA_FILE.search(header)) is None:
        return [image]
    # One file, a numbered pattern, or a list that follows.
    name, rest = named[1].decode(errors="replace"), header[named.end() :].decode(errors="replace")
    names = rest.splitlines() if name.startswith("LIST") else [name]
    patterns = [re.sub(r"%\d*d(\S*).*", r"*\1", glob.escape(name.strip())) for name in names]
    found = (name for p in patterns for name in sorted(glob.glob(p, root_dir=image.parent)))
    return [image, *(image.parent / name for name in found)]
