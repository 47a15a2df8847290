"""Remember where a case's scan was. A path may name a patient, so the case folder has none."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from cephalo.core.case import Tracing
from cephalo.core.errors import CephaloError
from cephalo.io.files import versioned_json
from cephalo.io.text_files import write_versioned

FORMAT_VERSION = 1


def remember(case: Tracing, scan: Path, series: int | None) -> None:
    """Note a case's scan in the user's own cache, if that can be written."""
    with suppress(CephaloError, OSError, RuntimeError):
        if (note := _note_of(case)) is not None:
            note.parent.mkdir(0o700, parents=True, exist_ok=True)
            write_versioned(note, FORMAT_VERSION, {"path": os.path.abspath(scan), "series": series})


def candidates(case: Tracing, folder: Path | None) -> Iterator[tuple[Path, int | None]]:
    """List where the scan may be, with its series: as remembered, then near the case folder."""
    series = None
    with suppress(CephaloError, RuntimeError):
        if (note := _note_of(case)) is not None:
            with versioned_json(note, "note of a scan", FORMAT_VERSION) as stored:
                path, series = Path(stored["path"]), stored["series"]
            yield path, series
    near = [] if folder is None else [folder, *folder.resolve().parents[:2], Path()]
    for name in case.origin.files:
        yield from ((place / Path(name).name, series) for place in near)


def _note_of(case: Tracing) -> Path | None:
    """Name a case's note after its radiograph, so that the case may be moved or renamed.

    This raises RuntimeError for a user who has no home folder.
    """
    cache = os.environ.get("CEPHALO_CACHE")
    if cache == "" or case.picture is None or case.projection is None:
        return None
    content = case.picture.pixels.astype("<f4").tobytes()
    content += np.asarray(case.picture.geometry.centre, "<f8").tobytes()
    home = Path(cache) if cache else Path.home() / ".cache" / "cephalo"
    return home / "scans" / f"{hashlib.sha256(content).hexdigest()[:32]}.json"
