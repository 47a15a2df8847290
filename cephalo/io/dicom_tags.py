"""Numbers and codes of a DICOM header. A series repeats most of them, so each is converted once."""

from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydicom import Dataset
    from pydicom.dataelem import RawDataElement
    from pydicom.tag import BaseTag


def value(dataset: "Dataset", keyword: str) -> Any:
    """None if absent or empty. Not for free text, which needs the file's character set."""
    tag, representation = _entry(keyword)
    element: Any = dataset.get_item(tag)
    if element is None:
        return None
    if element.is_raw and representation != "SQ":
        own = representation if element.VR in (None, "UN") else element.VR
        found = _converted(element._replace(VR=own, value_tell=0))
    else:
        found = dataset[tag].value
    return None if isinstance(found, str) and not found else found


def whole_number(dataset: "Dataset", keyword: str) -> int | None:
    """For counts that place nothing, so that a malformed one is no reason to refuse."""
    with suppress(TypeError, ValueError, OverflowError):
        return int(value(dataset, keyword))
    return None


@cache
def _entry(keyword: str) -> "tuple[BaseTag, str]":
    from pydicom import datadict, tag

    return tag.Tag(keyword), datadict.dictionary_VR(keyword)


@lru_cache(256)
def _converted(element: "RawDataElement") -> Any:
    from pydicom.values import convert_value

    return convert_value(str(element.VR), element)
