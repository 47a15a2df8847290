"""Unpack zip archives, as scanners' export tools and e-mail make them."""

import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.io.damage import damaged
from cephalo.io.limits import MOST_ENTRIES, MOST_UNPACKED_BYTES


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yield a temporary folder of the archive's files. A refusal meanwhile names the archive."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "archive")
        folder.mkdir()
        _unpack(path, folder)
        try:
            yield folder
        except CephaloError as error:
            raise CephaloError(error.code, error.message.replace(str(folder), str(path))) from error


def _unpack(path: Path, folder: Path) -> None:
    try:
        with _open(path) as archive:
            entries = archive.infolist()
            for entry in entries:  # Some Windows tools part folders with a backslash.
                entry.filename = entry.filename.replace("\\", "/")
            # zipfile reads no entry past its listed size, and writes none outside the folder.
            _check_listing(path, len(entries), sum(entry.file_size for entry in entries), folder)
            archive.extractall(folder, [e for e in entries if "__MACOSX" not in e.filename])
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeError) as error:
        raise damaged(path, "zip") from error
    except RuntimeError as error:
        raise CephaloError(
            "unsupported",
            f"{path.name} has a password or an unknown compression; unpack it and give the folder.",
        ) from error


def _open(path: Path) -> zipfile.ZipFile:
    """Open an archive. macOS and Linux write its names in UTF-8 without saying so."""
    try:
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _check_listing(path: Path, count: int, size: int, folder: Path) -> None:
    if size > MOST_UNPACKED_BYTES or count > MOST_ENTRIES:
        raise CephaloError(
            "too-large",
            f"{path.name} unpacks to {size / 1e9:.3g} GB in {count:,} files, and the limit is "
            f"{MOST_UNPACKED_BYTES / 1e9:.0f} GB in {MOST_ENTRIES:,}; give the scan's folder.",
        )
    if size > shutil.disk_usage(folder).free:
        raise CephaloError(
            "too-large",
            f"The temporary folder has no room for {path.name}; unpack it and give the folder.",
        )
