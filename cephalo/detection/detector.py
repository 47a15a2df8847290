"""Find the face, then place its landmarks in a level crop around it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cephalo.anatomy import MANDIBLE, rows
from cephalo.detection.crops import cut, standardise
from cephalo.detection.dark import Peaks, decode, squared_distances
from cephalo.detection.heatmaps import Heatmaps
from cephalo.detection.model import Model
from cephalo.errors import CephaloError
from cephalo.shapes import Array, Similarity, fit_similarity

_PLAIN_FACE = 0.8
"""At this mean confidence the search looks no further."""
_LEAST_FACE = 0.5
_LEAST_POINT = 0.3
_PRIOR_RADII = 0.17
"""How far, in face radii, a landmark may plausibly stray from the average face's."""
_ENDS = (rows(MANDIBLE), rows(("S", "N", "N'")))
"""The parts of a face that a small field cuts off."""
_VIEWS = (
    Similarity(1, 0),
    Similarity(0.95 * np.exp(0.05j), 0.006 + 0.004j),
    Similarity(1.05 * np.exp(-0.05j), -0.004 - 0.006j),
)


@dataclass(frozen=True, eq=False)
class Detection:
    points: Array
    """29 x 2 in the image's own pixels, and NaN for a landmark that is not to be seen."""
    sigma: Array
    faces_left: bool
    heatmaps: Heatmaps


def detect(
    pixels: Array, model: Model, in_field: Callable[[Array], Array] | None = None
) -> Detection:
    """Landmarks on a lateral radiograph that faces either way and has either polarity.

    ``in_field`` says which pixels show the patient, where that is less than the whole image.
    """
    height, width = pixels.shape
    image, faces_left, face = _search(pixels, model)
    for _ in range(2):
        crop = face.after(Similarity(model.crop_radii, 0))
        near = _look(image, crop, model.search_size, model, face)
        face = _fit_face(near, model)
    if near.confidence.mean() < _LEAST_FACE:
        raise _no_face()
    crop = face.after(Similarity(model.crop_radii, 0))
    peaks = _combine([_look(image, crop.after(view), model.size, model, face) for view in _VIEWS])

    def unflipped(points: Array) -> Array:
        return points * [-1, 1] + [width - 1, 0] if faces_left else points

    def visible(points: Array) -> Array:
        inside = ((points >= -0.5) & (points <= [width - 0.5, height - 0.5])).all(axis=1)
        return np.asarray(inside if in_field is None else inside & in_field(unflipped(points)))

    found = visible(peaks.points) & (peaks.confidence >= _LEAST_POINT)
    keep = np.where(found & ~_stand_ins(peaks, model, visible), 1, np.nan)
    points, heatmaps = unflipped(peaks.points), Heatmaps(peaks.maps, crop, faces_left)
    return Detection(points * keep[:, None], peaks.sigma * keep, faces_left, heatmaps)


def _no_face() -> CephaloError:
    return CephaloError(
        "no-face",
        "No side view of a face was found in the image; check that it shows an upright head "
        "from the brow to the chin.",
    )


def _stand_ins(peaks: Peaks, model: Model, visible: Callable[[Array], Array]) -> Array:
    """Peaks on something else, far from where the rest of the face puts an unseen landmark."""
    wrong = np.zeros(len(peaks.points), dtype=bool)
    for end in _ENDS:
        others = peaks.confidence.copy()
        others[end] = 0
        face = _fit_face(replace(peaks, confidence=others), model)
        expected = face(model.template[end])
        miss = np.linalg.norm(expected - peaks.points[end], axis=1) / abs(face.factor)
        wrong[end] = ~visible(expected) & (miss > 1.5 * _PRIOR_RADII)
    return wrong


def _search(pixels: Array, model: Model) -> tuple[Array, bool, Similarity]:
    """The image turned to face right with bright bone, whether that flipped it, and the face."""
    height, width = pixels.shape
    whole = Similarity(max(width, height), complex(width - 1, height - 1) / 2)
    tries = []
    for sign, flip in ((1, False), (1, True), (-1, False), (-1, True)):
        image = sign * (pixels[:, ::-1] if flip else pixels)
        image = image - np.percentile(image[::4, ::4], 0.1)
        peaks = _look(image, whole, model.search_size, model)
        tries.append((float(peaks.confidence.mean()), image, flip, peaks))
        if tries[-1][0] > _PLAIN_FACE:
            break
    best, image, flip, peaks = max(tries, key=lambda attempt: attempt[0])
    # A face that stands on its head still has a profile, and passes for part of a face.
    if best < _PLAIN_FACE:
        upended = _look(image[::-1], whole, model.search_size, model)
        if upended.confidence.mean() > best:
            raise _no_face()
    return image, flip, _fit_face(peaks, model)


def _look(
    image: Array, crop: Similarity, size: int, model: Model, face: Similarity | None = None
) -> Peaks:
    """One pass of the network. Of several peaks in a map, the one that suits ``face`` wins."""
    logits = model.logits(standardise(cut(image, crop, size, 0.0)))
    log_prior: Array | float = 0.0
    if face is not None:
        in_crop = crop.inverse().after(face)
        distances = squared_distances(in_crop(model.template), logits.shape[-1])
        log_prior = -distances / (2 * (_PRIOR_RADII * abs(in_crop.factor)) ** 2)
    peaks = decode(logits, model.target_sigma, log_prior)
    return replace(peaks, points=crop(peaks.points), sigma=peaks.sigma * abs(crop.factor))


def _fit_face(peaks: Peaks, model: Model) -> Similarity:
    """Lay the average face on the peaks, heeding neither faint nor stray ones."""
    weights = trust = peaks.confidence**2 + 1e-9
    for _ in range(8):
        face = fit_similarity(model.template, peaks.points, weights)
        face = face if abs(face.factor) > 1 else Similarity(1, face.shift)
        miss = np.linalg.norm(face(model.template) - peaks.points, axis=1) / abs(face.factor)
        weights = trust / (1 + (miss / _PRIOR_RADII) ** 2)
    return face


def _combine(looks: list[Peaks]) -> Peaks:
    """Average the views that agree with the middle one. Their scatter adds to the doubt."""
    points = np.array([look.points for look in looks])
    sigma = np.mean([look.sigma for look in looks], axis=0)
    off = np.linalg.norm(points - np.median(points, axis=0), axis=2)
    agree = off <= np.maximum(3 * sigma, off.min(axis=0))
    mean = (points * agree[..., None]).sum(axis=0) / agree.sum(axis=0)[:, None]
    scatter = ((points - mean) ** 2).mean(axis=(0, 2))
    confidence = np.mean([look.confidence for look in looks], axis=0)
    return Peaks(mean, np.sqrt(sigma**2 + scatter), confidence, looks[0].maps)
