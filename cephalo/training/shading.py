"""Give a training crop the grey values of another device, of a DRR, or of a dry skull."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from cephalo.core.anatomy import INDEX, rows
from cephalo.core.shapes import Array, as_complex
from cephalo.detection.crops import cell_grid, sample


def with_other_greys(patch: Array, points: Array, mm: float, rng: Generator) -> Array:
    """Change tone, sharpness and noise. ``mm`` is a millimetre's length in crop coordinates."""
    at, grid, pixels_per_mm = as_complex(points), cell_grid(len(patch)), mm * len(patch)

    def blurred(image: Array, width_mm: float) -> Array:
        return np.asarray(ndimage.gaussian_filter(image, width_mm * pixels_per_mm, truncate=2.5))

    if rng.random() < 0.05:
        just_under_the_skin = at[rows(("Pn", "Ls", "Li", "Pog'"))] - 6 * mm
        patch = patch - min(sample(patch, just_under_the_skin).max(), 0.6 * patch.max())
    patch = patch.clip(0) ** np.exp(rng.normal(0, 0.3))
    if rng.random() < 0.12:
        # CBCT loses thin bone in the middle of the head.
        centre = at[INDEX["S"]] if rng.random() < 0.5 else rng.choice(at)
        centre += complex(*rng.normal(0, 10 * mm, 2))
        fading = rng.uniform(0.3, 0.8) * bump(grid, centre, rng.uniform(10, 35) * mm)
        patch = patch + fading * (rng.uniform(0.6, 1) * blurred(patch, 4) - patch)
    if rng.random() < 0.15:
        # A DRR is as soft as its voxels, and is shown with an unsharp mask.
        patch = blurred(patch, rng.uniform(0.3, 0.8)) - rng.uniform(0.4, 0.7) * blurred(patch, 6)
    else:
        if rng.random() < 0.6:
            smooth = blurred(patch, rng.uniform(1, 8))
            patch = smooth + (patch - smooth) * np.exp(rng.uniform(-0.7, 0.7))
        if rng.random() < 0.25:
            patch = blurred(patch, rng.uniform(0.2, 0.9))
    if rng.random() < 0.5:
        patch = patch * np.exp((grid * complex(*rng.normal(0, 0.5, 2))).real)
    if rng.random() < 0.4:
        patch = patch + rng.normal(0, rng.uniform(0, 0.08) * patch.std(), patch.shape)
    return patch


def bump(places: Array, centre: complex, width: float) -> Array:
    """Give a weight for each place, which is 1 at the centre and falls as a Gaussian."""
    return np.asarray(np.exp(-(np.abs(places - centre) ** 2) / (2 * width**2)))
