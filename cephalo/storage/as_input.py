"""One subject's landmarks from whatever holds them: files, a folder of files, or a case folder."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cephalo.core.case import Tracing
from cephalo.core.errors import CephaloError
from cephalo.io.damage import opening
from cephalo.io.files import versioned_json
from cephalo.io.landmark_files import READERS, read_landmarks
from cephalo.storage import result as schema
from cephalo.storage.folder import MARKUPS, REFUSED, RESULT


def read_subject(paths: Sequence[Path]) -> Tracing:
    """Read the landmarks alone, without any image or history."""
    if len(paths) == 1 and (folder := case_named_by(paths[0])) is not None:
        return _read_case(folder)
    return Tracing.of_points(read_landmarks([file for path in paths for file in _files(path)]))


def case_named_by(path: Path) -> Path | None:
    """The case folder that ``path`` is, or whose result it is."""
    folder = path.parent if path.name == RESULT else path
    return folder if os.path.isfile(folder / RESULT) else None


def _files(path: Path) -> list[Path]:
    if (case := case_named_by(path)) is not None:
        return [case / MARKUPS]
    with opening(path):
        if not path.is_dir():
            return [path]
        visible = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$"))]
    if files := [file for file in visible if file.suffix.lower() in READERS.keys() - {".txt"}]:
        return files
    raise CephaloError("bad-landmarks", f"{path} holds no landmark file; give the files.")


def _read_case(folder: Path) -> Tracing:
    """The markups as they are now, in the space that the result records."""
    with versioned_json(folder / RESULT, "result", schema.FORMAT_VERSION) as result:
        if result["status"] == "refused" or (folder / REFUSED).exists():
            raise CephaloError(
                "no-result", f"The last run into {folder} was refused; analyse the case again."
            )
        stored = schema.tracing_of(result)
    given = replace(read_landmarks([folder / MARKUPS]), space=stored.landmarks.space)
    if stored.picture is not None:
        geometry = stored.picture.geometry
        given = given.with_lateral(positions=geometry.on_plane(geometry.project(given.positions)))
    return replace(Tracing.of_points(given), pair_spans=stored.pair_spans)
