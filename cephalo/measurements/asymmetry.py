"""Measure how the two sides of a face differ, on its points in 3D.

The midsagittal plane is fitted to the upper face's points alone. So a scan and a landmark file are
measured alike, and correcting those points corrects the plane.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from cephalo.core.geometry import Plane, unit
from cephalo.core.landmarks import KEYS_3D, Landmarks
from cephalo.core.results import Measurement
from cephalo.core.shapes import Array, present
from cephalo.core.uncertainty import ASSUMED_SIGMA_MM
from cephalo.measurements.norms import Analysis, Norm
from cephalo.measurements.table import Row

_MIDLINE, _PAIRS = ("S", "N", "Ba", "ANS", "PNS"), ("Or", "Po")
"""The midsagittal plane is fitted to these points of the upper face."""
_MIDPOINT_WEIGHT, _SPAN_WEIGHT = 1 / 4, 1 / 8
"""A pair's middle and direction count less than a midline point, as they stray further."""
_LEAST_SPREAD_MM = 8.0
"""Points that keep closer than this to one line do not fix a plane."""
_NUDGE_MM = 0.01
_SIDED = [key.label for key in KEYS_3D if key.label != key.symbol]


def _dot(one: Array, other: Array) -> Array:
    return np.asarray((one * other).sum(axis=-1))


@dataclass(frozen=True, eq=False)
class _Faces:
    """Several versions of one face. Each array has a row for each version."""

    at: Mapping[str, Array]
    """The points that are there, by label."""
    centre: Array
    left: Array
    """The midsagittal plane passes through ``centre``, and ``left`` is its normal."""

    def aside(self, label: str) -> Array:
        return _dot(self.at[label] - self.centre, self.left)

    def length(self, start: str, end: str) -> Array:
        return np.asarray(np.linalg.norm(self.at[end] - self.at[start], axis=-1))

    def roll(self) -> Array:
        """Give the degrees by which the molar line falls to the left, against Frankfort's."""
        at = self.at
        across = np.sum([at["L" + s] - at["R" + s] for s in _whole_pairs(at)], axis=0)
        if len(_whole_pairs(at)) == len(_PAIRS):
            forward = at["LOr"] + at["ROr"] - at["LPo"] - at["RPo"]
        else:
            forward = at["N"] - at["S"]
        down = unit(np.cross(across, forward))
        molars = at["LUMT"] - at["RUMT"]
        return np.asarray(np.degrees(np.arctan2(_dot(molars, down), _dot(molars, unit(across)))))


@dataclass(frozen=True)
class _Definition:
    name: str
    needs: str
    """The labels of its points."""
    formula: Callable[[_Faces], Array]
    limit: float | None = None
    """How far from zero it is still normal."""
    unit: str = "mm"


def _ramus(faces: _Faces, side: str) -> Array:
    return faces.length(side + "Co", side + "Go")


def _body(faces: _Faces, side: str) -> Array:
    return faces.length(side + "Go", "Me")


def _offset(symbol: str) -> Callable[[_Faces, str], Array]:
    return lambda faces, side: faces.aside(side + symbol) * (1 if side == "L" else -1)


def _by_side(
    key: str, name: str, needs: str, formula: Callable[[_Faces, str], Array]
) -> dict[str, _Definition]:
    """Define a length on each side, and their difference. In ``needs``, * stands for the side."""
    right, left = needs.replace("*", "R"), needs.replace("*", "L")
    return {
        f"{key}-R": _Definition(f"{name}, right", right, lambda faces: formula(faces, "R")),
        f"{key}-L": _Definition(f"{name}, left", left, lambda faces: formula(faces, "L")),
        f"{key}-difference": _Definition(
            f"{name}, left less right",
            f"{right} {left}",
            lambda faces: formula(faces, "L") - formula(faces, "R"),
            limit=3.0,
        ),
    }


DEFINITIONS = {
    "Me-deviation": _Definition("Menton to midline", "Me", lambda f: f.aside("Me"), 2.0),
    **_by_side("Ramus", "Ramus (Co-Go)", "*Co *Go", _ramus),
    **_by_side("Body", "Body (Go-Me)", "*Go Me", _body),
    "Occlusal-roll": _Definition("Occlusal roll", "RUMT LUMT S N", _Faces.roll, 3.0, "deg"),
    "U1-deviation": _Definition("Upper dental midline", "UIT", lambda f: f.aside("UIT"), 2.0),
    "L1-deviation": _Definition("Lower dental midline", "LIT", lambda f: f.aside("LIT"), 2.0),
    "L1-U1-deviation": _Definition(
        "Lower to upper midline", "UIT LIT", lambda f: f.aside("LIT") - f.aside("UIT"), 2.0
    ),
    **_by_side("Go-offset", "Gonion offset", "*Go", _offset("Go")),
    **_by_side("Co-offset", "Condyle offset", "*Co", _offset("Co")),
}

ASYMMETRY = Analysis(
    "Asymmetry",
    "Customary limits; for the roll, doi:10.1177/03015742221125974",
    "Positive is to the patient's left, or the left side longer, wider or lower",
    0,
    {
        key: {None: Norm(0.0, range=(-each.limit, each.limit))} if each.limit else {}
        for key, each in DEFINITIONS.items()
    },
)


def asymmetry_rows(measured: Mapping[str, Measurement]) -> list[Row]:
    """Set a case's asymmetry beside its norms. A case without points in 3D has no rows."""
    return [
        Row(key, each.name, measured[key], ASYMMETRY.norms[key])
        for key, each in DEFINITIONS.items()
        if key in measured
    ]


def measure_asymmetry(landmarks: Landmarks, to_scale: bool = True) -> dict[str, Measurement]:
    """Measure a face's asymmetry, with the standard deviation that the points' errors give."""
    at, sigma = _nudged(landmarks)
    faces = _with_plane(at)
    if crossed := _crossed(faces):
        at = {label: versions for label, versions in at.items() if label not in crossed}
        faces = _with_plane(at)
    found = {}
    for key, definition in DEFINITIONS.items():
        missing = [label for label in dict.fromkeys(definition.needs.split()) if label not in at]
        if key == "Occlusal-roll" and not _whole_pairs(at):
            missing += [side + "Or" for side in "RL" if side + "Or" not in at]
        note = None
        if misplaced := [label for label in missing if label in crossed]:
            note = f"{', '.join(misplaced)} on the wrong side"
        elif missing:
            note = f"missing {', '.join(missing)}"
        elif definition.unit == "mm" and not to_scale:
            note = "no true scale"
        else:
            with np.errstate(invalid="ignore"):
                values = definition.formula(faces)
            if not np.isfinite(values).all():
                note = "too few points of the upper face"
        if note:
            found[key] = Measurement(None, definition.unit, note=note)
        else:
            sd = np.linalg.norm((values[1:] - values[0]) * sigma / _NUDGE_MM)
            found[key] = Measurement(float(values[0]), definition.unit, float(sd))
    return found


def midsagittal_plane(landmarks: Landmarks) -> Plane | None:
    """Give the plane that asymmetry is measured from. Its normal points to the patient's left."""
    faces = _with_plane(_nudged(landmarks)[0])
    return Plane(faces.centre[0], faces.left[0]) if present(faces.left[0]) else None


def on_the_wrong_side(landmarks: Landmarks) -> list[str]:
    """List the left and right points that lie across the midline from the rest of their side."""
    placed = {key.label: landmarks[key].position[None] for key in KEYS_3D}
    return _crossed(_with_plane({label: at for label, at in placed.items() if present(at[0])}))


def _crossed(faces: _Faces) -> list[str]:
    signs = {label: 1 if label[0] == "L" else -1 for label in _SIDED if label in faces.at}
    return [label for label, sign in signs.items() if sign * faces.aside(label)[0] < 0]


def _nudged(landmarks: Landmarks) -> tuple[dict[str, Array], Array]:
    """Make the versions of a face that show how each point's error affects a measurement.

    The first is the face itself, and each other has one coordinate nudged. The sigmas of those
    coordinates are returned too.
    """
    placed = {key.label: landmarks[key] for key in KEYS_3D if present(landmarks[key].position)}
    positions = np.reshape([point.position for point in placed.values()], (-1, 3))
    nudges = _NUDGE_MM * np.eye(positions.size + 1, positions.size, k=-1)
    versions = positions + nudges.reshape(len(nudges), len(placed), 3)
    sigma = [
        ASSUMED_SIGMA_MM if point.edited or np.isnan(point.sigma) else point.sigma
        for point in placed.values()
    ]
    return dict(zip(placed, versions.swapaxes(0, 1), strict=True)), np.repeat(sigma, 3)


def _whole_pairs(at: Mapping[str, Array]) -> list[str]:
    return [symbol for symbol in _PAIRS if "L" + symbol in at and "R" + symbol in at]


def _with_plane(at: Mapping[str, Array]) -> _Faces:
    """Fit the plane that the midline points lie on, and that the pairs cross at right angles."""
    unknown = _Faces(at, np.full((1, 3), np.nan), np.full((1, 3), np.nan))
    midline, pairs = [at[s] for s in _MIDLINE if s in at], _whole_pairs(at)
    sided = [label for label in _SIDED if label in at]
    if len(midline) < 2 or not sided:
        return unknown
    points = np.array(midline + [(at["L" + s] + at["R" + s]) / 2 for s in pairs])
    weights = np.array([1.0] * len(midline) + [_MIDPOINT_WEIGHT] * len(pairs))
    centre = np.average(points, axis=0, weights=weights)
    misfit = np.einsum("p,pvi,pvj->vij", weights, points - centre, points - centre)
    for symbol in pairs:
        span = at["L" + symbol] - at["R" + symbol]
        askew = _dot(span, span)[:, None, None] * np.eye(3) - span[:, :, None] * span[:, None, :]
        misfit += _SPAN_WEIGHT * askew
    spreads, directions = np.linalg.eigh(misfit)
    if spreads[0, 1] < _LEAST_SPREAD_MM**2:
        return unknown
    leftward = sum((at[label] - centre) * (1 if label[0] == "L" else -1) for label in sided)
    normal = directions[:, :, 0]
    return _Faces(at, centre, normal * np.sign(_dot(normal, np.asarray(leftward)))[:, None])
