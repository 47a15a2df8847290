"""Read a model's card, which says how an image is fed to the network and how its maps are read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.shapes import Array, radius
from cephalo.detection.crops import standardise
from cephalo.detection.dark import DECODERS
from cephalo.io.files import DATA, versioned_json

FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Card:
    """Holds the fields of ``model.json``, each of which docs/training.md explains."""

    name: str
    landmarks: tuple[str, ...]
    framing: str
    size: int
    search_size: int
    crop_radii: float
    channels: int
    mean_and_std: Array | None
    """2 x channels, for grey values of 0 to 1. None standardises each crop by itself."""
    decoding: str
    target_sigma: float
    cell_offset: float
    sigma_scale: Array
    template: Array
    training: dict[str, Any]

    @property
    def placed(self) -> Array:
        """Tell which of the 29 landmarks the network has a map for."""
        return np.isin(SYMBOLS, self.landmarks)

    def normalise(self, patch: Array) -> Array:
        """Turn a grey crop into the network's input, with its channels first."""
        if self.mean_and_std is None:
            return np.repeat(standardise(patch)[None], self.channels, axis=0)
        mean, std = self.mean_and_std[..., None, None]
        return np.asarray((patch.clip(0, 1) - mean) / std, dtype=np.float32)


def parse_card(card: dict[str, Any]) -> Card:
    """Check and read a stored card. An unsound one raises ValueError, KeyError or TypeError."""
    landmarks = tuple(str(symbol).replace("`", "'") for symbol in card["landmarks"])
    if len(set(landmarks)) < len(landmarks) or len({*landmarks} & {*SYMBOLS}) < 3:
        raise ValueError("its landmarks repeat, or fewer than three have Aariz's symbols")
    framing = _one_of(card.get("framing", "face"), "framing", ("face", "pad", "stretch"))
    channels = _one_of(card.get("channels", 1), "channels", (1, 3))
    scales = card.get("sigma_scale") or dict.fromkeys(SYMBOLS, 1.0)
    given = card.get("template")
    template = [given[s] for s in SYMBOLS] if given else as_template(average_points())
    return Card(
        name=str(card["name"]),
        landmarks=landmarks,
        framing=framing,
        size=int(_within(card, "size", 16, 4096)),
        search_size=int(_within(card, "search_size" if framing == "face" else "size", 16, 4096)),
        crop_radii=_within(card, "crop_radii", 1, 20) if framing == "face" else 0.0,
        channels=int(channels),
        mean_and_std=_mean_and_std(card["normalisation"], int(channels)),
        decoding=_one_of(card["decoding"], "decoding", tuple(DECODERS)),
        target_sigma=_within(card, "target_sigma", 0.1, 50),
        cell_offset=_within({"cell_offset": 0} | card, "cell_offset", -1, 1),
        sigma_scale=np.array(
            [_within(scales, s, 0.001, 1000) if s in landmarks else 1.0 for s in SYMBOLS]
        ),
        template=_finite(template, (len(SYMBOLS), 2), "template"),
        training=dict(card.get("training", {})),
    )


def average_points() -> Array:
    """Read the landmarks of ``average_face.png``, in its pixels."""
    with versioned_json(DATA / "average_face.json", "average face", 1) as record:
        return np.array([record["landmarks"][symbol] for symbol in SYMBOLS])


def as_template(shape: Array) -> Array:
    """Scale a shape to a radius of 1, and put the middle of its extent at zero."""
    return np.asarray((shape - (shape.min(axis=0) + shape.max(axis=0)) / 2) / radius(shape))


def _mean_and_std(normalisation: Any, channels: int) -> Array | None:
    if normalisation == "standardise":
        return None
    if not isinstance(normalisation, dict):
        raise ValueError("its normalisation is neither 'standardise' nor a mean and std")
    both = [_finite(normalisation[key], (channels,), key) for key in ("mean", "std")]
    if both[1].min() <= 0:
        raise ValueError("its std is not above zero")
    return np.array(both)


def _one_of(value: Any, key: str, known: tuple[Any, ...]) -> Any:
    if value not in known:
        raise ValueError(f"its {key} is none of {', '.join(map(str, known))}")
    return value


def _within(record: dict[str, Any], key: str, least: float, most: float) -> float:
    if not isinstance(record[key], int | float) or not least <= record[key] <= most:
        raise ValueError(f"its {key} is not a number from {least} to {most}")
    return float(record[key])


def _finite(values: Any, shape: tuple[int, ...], key: str) -> Array:
    numbers = np.array(values, dtype=float)
    if numbers.shape != shape or not np.isfinite(numbers).all():
        raise ValueError(f"its {key} is not {' x '.join(map(str, shape))} numbers")
    return numbers
