"""The plane in which a head best mirrors itself."""

import itertools
from collections.abc import Callable

import numpy as np
from scipy import ndimage, optimize

from cephalo.geometry import unit
from cephalo.images import Volume
from cephalo.shapes import Array

_MM_PER_SLOPE = 80.0
"""Tilts are searched as the shift that they cause this far from the centre."""


def fit_mirror_plane(coarse: Volume, inside: Array) -> tuple[Array, Array]:
    """A point on the plane and its unit normal, towards the patient's left.

    ``inside`` are the patient points to judge by. The search covers 30 degrees of roll and yaw.
    """
    centre = inside.mean(axis=0)

    def plane(guess: Array) -> tuple[Array, Array]:
        normal = unit(np.array([_MM_PER_SLOPE, guess[0], guess[1]]))
        return centre + guess[2] * normal, normal

    def mismatch(blur_mm: float, samples: int) -> Callable[[Array], float]:
        field = ndimage.gaussian_filter(coarse.voxels, blur_mm / coarse.spacing[::-1])

        def sample(points: Array) -> Array:
            indices = coarse.to_index(points).T[::-1]
            return np.asarray(ndimage.map_coordinates(field, indices, order=1, cval=np.nan))

        points = inside[np.random.default_rng(0).integers(len(inside), size=samples)]
        own = sample(points)

        def cost(guess: Array) -> float:
            point, normal = plane(guess)
            difference = own - sample(points - 2 * np.outer((points - point) @ normal, normal))
            # A mirror image outside the scan says nothing, but the plane must not flee there.
            known = np.isfinite(difference)
            if known.mean() < 0.3:
                return 10.0
            return float(np.mean(difference[known] ** 2)) + 1e-9 * float(guess @ guess)

        return cost

    rough = mismatch(4.0, 2000)
    tilts, shifts = np.linspace(-45, 45, 11), np.linspace(-16, 16, 5)
    best = min(map(np.array, itertools.product(tilts, tilts, shifts)), key=rough)
    for cost, step in ((rough, 4.0), (mismatch(1.5, 30000), 1.0)):
        simplex = best + step * np.vstack([np.zeros(3), np.eye(3)])
        options = {"initial_simplex": simplex, "xatol": 0.03, "fatol": np.inf}
        best = optimize.minimize(cost, best, method="Nelder-Mead", options=options).x
    return plane(best)
