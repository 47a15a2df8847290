"""Bring the class labels that people type to one spelling for each class."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "?", "unknown"}
_ANGLE = re.compile(r"(?:skeletal)?(?:class|cl)?(i{1,3}|[123])(?:[.,]0)?([ab]?)")
_ROMAN = {"1": "I", "2": "II", "3": "III"}


def class_names(typed: Sequence[str]) -> list[str]:
    """Give each label its standard name, so that ``Class IIIa`` and ``3A`` are both ``IIIA``.

    In a list with other names too, each class takes its commonest spelling, so that a clinic's
    classes 0 to 3 stay as they are.
    """
    keys = [class_key(text) for text in typed]
    standard = {*keys} <= {"", "I", "II", "III", "IIIA", "IIIB"}
    spellings = Counter(sorted(zip(keys, typed, strict=True), key=lambda pair: pair[1]))
    names = {key: " ".join(text.split()) for (key, text), _ in reversed(spellings.most_common())}
    return [key if standard or not key else names[key] for key in keys]


def class_key(text: str) -> str:
    """Make a key that is equal for two spellings of one class, and empty for no label."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    # Two numerals, as in "I-II" or "II (i)", must not run together into a third.
    plain = re.sub(r"(?<=i)[\s_(\u2010-\u2015-]+(i+)\)?", r"/\1", plain)
    plain = re.sub(r"[\s_]", "", plain).rstrip(".")
    bare = re.sub(r"[()\u2010-\u2015-]|(?<=cl)\.", "", plain)
    if bare in _BLANK:
        return ""
    if not plain.startswith("-") and (angle := _ANGLE.fullmatch(bare)):
        return _ROMAN.get(angle[1], angle[1].upper()) + angle[2].upper()
    return re.sub(r"(?<=\w)-(?=[^\W\d])", "", plain)
