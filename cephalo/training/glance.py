"""Score a network quickly during training, by one pass over each film."""

from collections.abc import Callable

import numpy as np

from cephalo.core.anatomy import FACE_RADIUS_MM
from cephalo.core.shapes import Array, Similarity, fit_similarity, radius
from cephalo.detection.card import Card
from cephalo.detection.crops import cut, whole
from cephalo.detection.dark import DECODERS
from cephalo.detection.frame import to_unit
from cephalo.training.films import Film


def glance(run: Callable[[Array], Array], card: Card, film: Film) -> Array:
    """Give each point's offset from its reference in anatomical mm, from a crop laid on those."""
    crop = whole(film.pixels)
    if card.framing == "face":
        crop = fit_similarity(card.template, film.points).after(Similarity(card.crop_radii, 0))
    maps = run(card.normalise(cut(to_unit(film.pixels), crop, card.size, 0.0))[None])[0]
    points = crop(DECODERS[card.decoding](maps, card.target_sigma, 0.0).points)
    return np.asarray((points - film.points) * FACE_RADIUS_MM / radius(film.points))


def mean_error(run: Callable[[Array], Array], card: Card, films: list[Film]) -> float:
    """Give the mean distance of the known points over some films, in anatomical mm."""
    offsets = np.concatenate([glance(run, card, film)[film.known] for film in films])
    return float(np.linalg.norm(offsets, axis=1).mean())
