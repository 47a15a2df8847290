"""Find the scans and radiographs in a folder."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cephalo.batch.records import ROSTER
from cephalo.case.folder import RESULT
from cephalo.errors import CephaloError
from cephalo.reading import itk_files, pictures
from cephalo.reading.damage import quiet_libraries
from cephalo.reading.dicom_file import open_dicom

_SUFFIXES = (*itk_files.SUFFIXES, *pictures.SUFFIXES, ".dcm", ".dicom", ".zip")
"""An archive is a subject too, so that its row can say to unpack it."""
_LARGEST_SLICE = 2**23


def find_images(folder: Path, output: Path) -> Iterator[Path]:
    """Each image file, and each folder below that holds DICOM files or nothing of use."""
    slices = False
    for path in _entries(folder, output):
        if not path.is_dir():
            if _is_slice(path):
                slices = True
            elif is_image(path):
                yield path
            continue
        try:
            yield from [path] if _holds_dicom(path) else (list(find_images(path, output)) or [path])
        except OSError:
            yield path
    if slices:
        yield folder


def is_image(path: Path) -> bool:
    name = path.name.lower()
    return (name.endswith(_SUFFIXES) and not name.endswith(".seg.nrrd")) or _is_dicom(path)


def without_suffix(name: str) -> str:
    return next((name[: -len(end)] for end in _SUFFIXES if name.lower().endswith(end)), name)


def is_litter(name: str) -> bool:
    """What file browsers and archivers leave behind."""
    return name.startswith(".") or name.lower() in ("__macosx", "thumbs.db", "desktop.ini")


def _entries(folder: Path, output: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=lambda path: path.name):
        ours = any(os.path.exists(path / name) for name in (RESULT, ROSTER))
        around = folder.resolve().is_relative_to(os.path.realpath(path))
        target = path.is_dir() and output.resolve().is_relative_to(path.resolve())
        if not (is_litter(path.name) or ours or around or (target and not _others(path, output))):
            yield path


def _others(folder: Path, output: Path) -> bool:
    """Whether a folder on the way to the output holds anything else."""
    return folder.resolve() != output.resolve() and any(_entries(folder, output))


def _holds_dicom(folder: Path) -> bool:
    return any(_is_dicom(path) for path in folder.rglob("*") if not is_litter(path.name))


def _is_dicom(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and path.name.lower() != "dicomdir":
            with path.open("rb") as stream:
                start = stream.read(132)
            bare = not path.suffix[1:].isalpha() or path.suffix.lower() == ".dcm"
            return start[128:] == b"DICM" or (bare and start[:2] in (b"\x02\x00", b"\x08\x00"))
    return False


def _is_slice(path: Path) -> bool:
    if not _is_dicom(path) or path.stat().st_size > _LARGEST_SLICE:
        return False
    with suppress(CephaloError), quiet_libraries():
        file = open_dicom(path)
        return file is not None and file.is_slice and len(file.frames) == 1
    return False
