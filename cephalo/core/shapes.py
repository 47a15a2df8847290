"""Planar shapes: arrays of n x 2 points, with NaN where a point is missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def as_complex(points: Array) -> Array:
    return points[..., 0] + 1j * points[..., 1]


def as_points(numbers: Array) -> Array:
    return np.stack([numbers.real, numbers.imag], axis=-1)


def present(points: Array) -> Array:
    return np.asarray(np.isfinite(points).all(axis=-1))


def radius(points: Array) -> float:
    """Root-mean-square distance of the points from their centroid."""
    known = points[present(points)]
    return float(np.sqrt(((known - known.mean(axis=0)) ** 2).sum(axis=1).mean()))


@dataclass(frozen=True)
class Similarity:
    """Rotation, scale and shift with no reflection: ``z -> factor * z + shift``."""

    factor: complex
    shift: complex

    def __call__(self, points: Array) -> Array:
        return as_points(self.factor * as_complex(points) + self.shift)

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.factor, -self.shift / self.factor)

    def after(self, first: "Similarity") -> "Similarity":
        return Similarity(self.factor * first.factor, self.factor * first.shift + self.shift)


def fit_similarity(source: Array, target: Array, weights: Array | None = None) -> Similarity:
    """The least-squares similarity from source to target, on the points that both have."""
    both = present(source) & present(target)
    w = np.ones(both.sum()) if weights is None else weights[both]
    z, t = as_complex(source[both]), as_complex(target[both])
    z0, t0 = (w * z).sum() / w.sum(), (w * t).sum() / w.sum()
    factor = (w * (t - t0) * np.conj(z - z0)).sum() / (w * np.abs(z - z0) ** 2).sum()
    return Similarity(complex(factor), complex(t0 - factor * z0))


def mean_shape(shapes: Array) -> Array:
    """The Procrustes mean of complete shapes: centred, of radius 1, at their mean rotation."""
    mean = np.mean([(shape - shape.mean(axis=0)) / radius(shape) for shape in shapes], axis=0)
    for _ in range(5):
        mean = np.mean([fit_similarity(shape, mean)(shape) for shape in shapes], axis=0)
        mean /= radius(mean)
    return np.asarray(mean)
