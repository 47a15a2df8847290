"""The Aariz data set, in its published folder layout."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from cephalo.anatomy import SYMBOLS
from cephalo.errors import CephaloError
from cephalo.reading.damage import damaged
from cephalo.shapes import Array, radius

CREDIT = (
    "Aariz: Khalid et al., Scientific Data 12, 1336 (2025), "
    "doi:10.6084/m9.figshare.27986417.v1, CC BY 4.0"
)
_READERS = ("Junior Orthodontists", "Senior Orthodontists")


@dataclass(frozen=True)
class Annotation:
    """One film's reference points in pixels: the mean of the junior and the senior reading."""

    name: str
    points: Array
    image: Path | None


def read_split(root: Path, split: str) -> list[Annotation]:
    """Every annotation of a split, by name, whether or not its image is there."""
    folder = root / split / "Annotations" / "Cephalometric Landmarks"
    names = sorted(path.name for path in (folder / _READERS[0]).glob("*.json"))
    if not names:
        raise CephaloError(
            "no-training-data",
            f"{folder} holds no annotations; give the folder that has Aariz's '{split}' in it.",
        )
    images = {path.stem: path for path in (root / split / "Cephalograms").glob("*")}
    return [
        Annotation(
            Path(name).stem,
            np.mean([_read_points(folder / reader / name) for reader in _READERS], axis=0),
            images.get(Path(name).stem),
        )
        for name in names
    ]


def with_images(root: Path, split: str) -> list[tuple[Annotation, Path]]:
    films = [(a, a.image) for a in read_split(root, split) if a.image is not None]
    if not films:
        raise CephaloError(
            "no-training-data",
            f"{root / split / 'Cephalograms'} holds no annotated film; add them.",
        )
    return films


def read_films(root: Path, split: str, face_radius: float) -> list[tuple[Array, Array]]:
    """Each film's 8-bit pixels and points, resized to a face radius given in pixels."""
    films = []
    for annotation, path in with_images(root, split):
        try:
            with Image.open(path) as image:
                zoom = face_radius / radius(annotation.points)
                size = (round(image.width * zoom), round(image.height * zoom))
                pixels = np.asarray(image.convert("L").resize(size, Image.Resampling.LANCZOS))
        except OSError as error:
            raise damaged(path, "picture") from error
        films.append((pixels, (annotation.points + 0.5) * size / image.size - 0.5))
    return films


def _read_points(path: Path) -> Array:
    try:
        points = {
            entry["symbol"].replace("`", "'"): (entry["value"]["x"], entry["value"]["y"])
            for entry in json.loads(path.read_bytes())["landmarks"]
        }
        return np.array([points[symbol] for symbol in SYMBOLS], dtype=float)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CephaloError(
            "bad-annotation", f"{path} is not a whole Aariz annotation ({error!r}); replace it."
        ) from error
