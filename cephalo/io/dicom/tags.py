"""Read the numbers of a DICOM header as scanners really write them."""

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue

from cephalo.core.shapes import Array


def numbers(dataset: Dataset, keyword: str, count: int | None = None) -> Array | None:
    """Return a tag's numbers, or None if it is absent or does not hold ``count`` numbers.

    Software in a German or French locale writes decimal commas, which pydicom leaves as text.
    """
    try:
        value = dataset.get(keyword)
        words = value if isinstance(value, MultiValue | list) else [value]
        found = np.array([float(str(word).replace(",", ".")) for word in words])
    except (ValueError, TypeError, OverflowError):
        return None
    return found if count in (None, len(found)) and np.isfinite(found).all() else None


def number(dataset: Dataset, keyword: str) -> float | None:
    """Return the first number of a tag, or None if it has none."""
    found = numbers(dataset, keyword)
    return None if found is None or not len(found) else float(found[0])


def whole_number(dataset: Dataset, keyword: str) -> int | None:
    found = number(dataset, keyword)
    return None if found is None else int(found)


def pixel_sides(dataset: Dataset, keyword: str) -> Array | None:
    """Return the height and width of a pixel. One number stands for both, and a zero for none."""
    found = numbers(dataset, keyword)
    if found is None or len(found) not in (1, 2) or found.min() <= 0:
        return None
    return np.resize(found, 2)
