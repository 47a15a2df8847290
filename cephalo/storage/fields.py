"""Read stored values into Cephalo's types, and refuse at once any that does not fit its type.

Each function raises ValueError, which ``versioned_json`` turns into the refusal of the file.
"""

from contextlib import suppress
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from cephalo.core.shapes import Array

Record = TypeVar("Record")
_FURTHEST = 1e9
"""No coordinate of a head is this large, in any unit."""


def record_from(kind: type[Record], stored: dict[str, Any]) -> Record:
    """Make a dataclass from those stored values that are its fields."""
    hints = get_type_hints(kind)
    return kind(**{name: typed(stored[name], hints[name]) for name in hints if name in stored})


def typed(value: Any, hint: Any) -> Any:
    """Give a JSON value the type that an annotation names, such as ``tuple[str, ...] | None``."""
    container, parts = get_origin(hint), get_args(hint)
    if container is UnionType:
        for part in parts:
            with suppress(ValueError):
                return typed(value, part)
    elif container in (tuple, list) and isinstance(value, list | tuple):
        if container is list or parts[-1] is Ellipsis:
            parts = parts[:1] * len(value)
        return container(typed(item, part) for item, part in zip(value, parts, strict=True))
    elif container is dict and isinstance(value, dict):
        return {key: typed(item, parts[1]) for key, item in value.items()}
    elif isinstance(hint, type) and is_dataclass(hint) and isinstance(value, dict):
        return record_from(hint, value)
    elif hint in (float, int) and isinstance(value, int | float):
        return hint(value)
    elif hint is Any or (hint in (str, bool, NoneType) and isinstance(value, hint)):
        return value
    raise ValueError(f"{value!r:.40} stands where {getattr(hint, '__name__', hint)} belongs")


def coordinates(stored: Any, *shape: int) -> Array:
    """Read an array of coordinates with this shape."""
    values = np.array(stored, dtype=float).reshape(shape)
    if not (np.abs(values) < _FURTHEST).all():
        raise ValueError("a coordinate is absent or far too large")
    return values


def direction(stored: Any) -> Array:
    """Read a vector of length 1."""
    vector = coordinates(stored, 3)
    if not np.isclose(np.linalg.norm(vector), 1, atol=0.01):
        raise ValueError("a direction is not of length 1")
    return vector
