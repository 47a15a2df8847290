"""Files that are written whole or not at all, their digests, and JSON with a format version."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cephalo.core.errors import CephaloError

DATA = Path(__file__).parents[1] / "data"
PathLike = str | os.PathLike[str]


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


@contextmanager
def staged(folder: Path, remove: Iterable[str] = (), last: str = "") -> Iterator[Path]:
    """Yield a scratch folder whose files, if the block succeeds, replace those in ``folder``.

    Files named in ``remove`` go in the same step, and the file named ``last`` arrives last.
    If any move fails, the earlier files are put back.
    """
    # Not tempfile's folder: on Windows its files would stay closed to other users.
    scratch = folder / f".cephalo-{uuid.uuid4().hex[:8]}"
    new, old = scratch / "new", scratch / "old"
    try:
        new.mkdir(parents=True)
        old.mkdir()
        yield new
        names = sorted((path.name for path in new.iterdir()), key=lambda name: name == last)
        leaving = [name for name in {*names, *remove} if (folder / name).is_file()]
        leaving.sort(key=lambda name: name != last)
        _move_all(
            [(folder / name, old / name) for name in leaving]
            + [(new / name, folder / name) for name in names]
        )
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise CephaloError(
            "cannot-write",
            f"Cannot write to {folder} ({error.strerror or error}); choose another place.",
        ) from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
        with suppress(OSError):  # An earlier file that could not be put back stays in ``old``.
            old.rmdir()
        with suppress(OSError):
            scratch.rmdir()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps(content, indent=2, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8", newline="\n")


@contextmanager
def versioned_json(path: Path, kind: str, version: int) -> Iterator[dict[str, Any]]:
    """Yield a stored file's content. A wrong or absent field in the block refuses the file."""
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > version:
            raise CephaloError(
                "newer-format",
                f"{path} has {kind} format {content['format_version']}, and this Cephalo reads "
                f"up to {version}; update Cephalo.",
            )
        yield content
    except OSError as error:
        raise CephaloError(
            "unreadable", f"Cannot open the {kind} {path} ({error.strerror}); check the path."
        ) from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise CephaloError(
            "unreadable", f"{path} is not a Cephalo {kind} ({cause}); give an intact one."
        ) from error
