"""Tell the files that Cephalo exported from other people's of the same name."""

from contextlib import suppress
from pathlib import Path

from cephalo.core.errors import CephaloError


def check_own(folder: Path, marks: dict[str, str]) -> None:
    """Refuse unless each named file is absent or holds its mark."""
    for name, mark in marks.items():
        with suppress(OSError):  # What is wrong with the place shows when it is written.
            if mark.encode() not in (folder / name).read_bytes():
                raise CephaloError(
                    "would-overwrite",
                    f"{folder} holds a {name} that this command did not write; choose another "
                    "folder, or replace it with --overwrite.",
                )


def own_files(folder: Path, marks: dict[str, str]) -> list[str]:
    """Those of the named files that are there and hold their mark."""
    found = []
    for name, mark in marks.items():
        with suppress(OSError):
            found += [name] * (mark.encode() in (folder / name).read_bytes())
    return found
