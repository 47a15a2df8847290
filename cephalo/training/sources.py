"""Find the examples in folders of the Aariz layout, and in case folders."""

import logging
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import present
from cephalo.io.scratch import recover
from cephalo.storage.folder import MARKUPS, RADIOGRAPH, read_case
from cephalo.storage.review import EXCLUDED, read_review
from cephalo.training import aariz
from cephalo.training.examples import CASES, Example

_SPLITS = ("train", "valid", "test")
_FEWEST_POINTS = 5
_log = logging.getLogger(__name__)


def read_examples(folders: Sequence[Path], split: str | None) -> list[Example]:
    """Read one split, which may be empty, or "all". None reads ``valid`` with every loose case.

    Loose cases, which lie in no ``train`` or ``valid`` folder, are split by their names: about
    one in five is ``valid``, and stays so when others are added.
    """
    splits = _SPLITS if split == "all" else (split or "valid",)
    found: list[Example] = []
    loose: dict[Path, str] = {}
    for folder in folders:
        if any(aariz.has_split(folder, name) for name in _SPLITS):
            found += [example for name in splits for example in _films(folder, name)]
        elif not (cases := _case_folders(folder)):
            raise CephaloError(
                "no-training-data",
                f"{folder} holds neither Aariz's 'train' and 'valid' nor a case folder with a "
                "radiograph; give the folder that does.",
            )
        else:
            for path, name in cases.items():
                if read_review(path).state == EXCLUDED:
                    _log.warning("%s was excluded in review and is left out.", name)
                    continue
                # Whichever folder is given, a case keeps its split.
                above = (folder.resolve().name, *name.split("/")[:-1])
                if (own := next((n for n in reversed(above) if n in _SPLITS), None)) is None:
                    loose[path] = name
                elif own in splits:
                    found.append(_case(path, name))
    held = {path for path in loose if zlib.crc32(path.name.encode(errors="replace")) % 5 == 0}
    for path, name in loose.items():
        own = "valid" if path in held and len(held) < len(loose) else "train"
        if split in (None, "all", own):
            found.append(_case(path, name))
    return [example for example in found if _has_points(example)]


def _has_points(example: Example) -> bool:
    enough = len(np.unique(example.points[present(example.points)], axis=0)) >= _FEWEST_POINTS
    if not enough:
        _log.warning("%s has under %d landmarks and is left out.", example.name, _FEWEST_POINTS)
    return enough


def _films(root: Path, split: str) -> list[Example]:
    if not aariz.has_split(root, split):
        return []
    devices = aariz.read_devices(root)
    return [
        Example(a.name, a.image, a.points, aariz.CREDIT, *devices.get(a.name, ("unknown", np.nan)))
        for a in aariz.read_split(root, split, partial=True)
        if a.image is not None
    ]


def _case_folders(root: Path) -> dict[Path, str]:
    """Find and name the case folders with a radiograph. Hidden folders hold half-written cases."""
    for scratch in list(root.rglob(".cephalo-*")):
        recover(scratch.parent)
    folders = (path.parent for path in sorted(root.rglob(RADIOGRAPH)))
    return {
        folder.resolve(): "/".join(folder.relative_to(root).parts) or root.resolve().name
        for folder in folders
        if (folder / MARKUPS).exists()
        and not any(part.startswith(".") for part in folder.relative_to(root).parts)
    }


def _case(folder: Path, name: str) -> Example:
    try:
        case = read_case(folder)
    except CephaloError as error:
        raise CephaloError(error.code, f"Case {name}: {error}") from error
    if case.picture is None:
        raise CephaloError(
            "no-training-data", f"The radiograph in {folder} belongs to no case; move it away."
        )
    geometry, landmarks = case.picture.geometry, case.landmarks
    return Example(
        name=name,
        image=folder / RADIOGRAPH,
        points=geometry.project(landmarks.positions),
        source=CASES,
        device="DRR" if landmarks.in_patient_space else "film",
        pixel_mm=geometry.spacing if landmarks.in_mm else np.nan,
        automatic=int((present(landmarks.positions) & ~landmarks.edited).sum()),
    )
