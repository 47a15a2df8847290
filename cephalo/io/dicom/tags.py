"""Read the tags of a DICOM header as scanners really write them."""

from contextlib import suppress
from typing import Any

import numpy as np
from pydicom import Dataset, Sequence
from pydicom.multival import MultiValue

from cephalo.core.shapes import Array

_LARGEST = 1e12
"""No length, count or grey value is this large, and arithmetic on such a one may overflow."""


def value(dataset: Dataset, keyword: str) -> Any:
    """Return a tag's value, or None if it is absent or so malformed that pydicom rejects it."""
    with suppress(Exception):
        return dataset.get(keyword)
    return None


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    """Return the items of a sequence, which are none if it is absent."""
    found = value(dataset, keyword)
    return list(found) if isinstance(found, Sequence) else []


def numbers(dataset: Dataset, keyword: str, count: int | None = None) -> Array | None:
    """Return a tag's numbers, or None if it is absent or does not hold ``count`` numbers.

    Software in a German or French locale writes decimal commas, which pydicom leaves as text.
    """
    stated = value(dataset, keyword)
    words = stated if isinstance(stated, MultiValue | list) else [stated]
    try:
        found = np.array([float(str(word).replace(",", ".")) for word in words])
    except ValueError:
        return None
    is_usable = len(found) and count in (None, len(found)) and np.abs(found).max() < _LARGEST
    return found if is_usable else None


def number(dataset: Dataset, keyword: str) -> float | None:
    """Return the first number of a tag, or None if it has none."""
    found = numbers(dataset, keyword)
    return None if found is None else float(found[0])


def whole_number(dataset: Dataset, keyword: str) -> int | None:
    found = number(dataset, keyword)
    return None if found is None else int(found)


def pixel_sides(dataset: Dataset, keyword: str) -> Array | None:
    """Return the height and width of a pixel. One number stands for both, and a zero for none."""
    found = numbers(dataset, keyword)
    if found is None or len(found) not in (1, 2) or found.min() <= 0:
        return None
    return np.resize(found, 2)
