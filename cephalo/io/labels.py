"""Match the labels that people give landmarks to Cephalo's symbols."""

import re
from collections.abc import Sequence
from functools import lru_cache

from cephalo.core.anatomy import BILATERAL, NAMES

Match = tuple[str, str | None]
"""A symbol, and "left" or "right" if the label gives a side."""

_OTHER_NAMES = {
    "A": ("Point A", "Subspinale"),
    "B": ("Point B", "Supramentale"),
    "Co": ("Cd",),
    "LPM": ("Lower 2nd PM cusp tip",),
    "N": ("Na",),
    "N'": ("Na'",),
    "Pn": ("Prn",),
    "Pog": ("Pg",),
    "Pog'": ("Pg'",),
    "S": ("Sella turcica",),
    "UPM": ("Upper 2nd PM cusp tip",),
}
_LOOKALIKES = ("Col", "Cor")
"""Columella and the coronoid process, which only the capitals tell from CoL and CoR."""
_SIDES = dict.fromkeys(("r", "rt", "right"), "right") | dict.fromkeys(("l", "lt", "left"), "left")

_SPELT_SIDE = "right|left|rt|lt"
_TOOTH = re.compile(
    rf"(?P<before>{_SPELT_SIDE}|r|l)??(?P<jaw>upper|maxillary|mx|u|lower|mandibular|md|l)"
    rf"(?P<within>{_SPELT_SIDE}|r|l)?(?P<prime>')?"
    r"(?:(?P<incisor>(?:central)?incisor|incisal|1|i)|(?P<premolar>(?:2nd|second)premolar|5)"
    rf"|(?:1st|first)?molar|6)(?P<part>.*?)(?P<after>{_SPELT_SIDE}|(?<=tip|pex|dge|usp|oot)[rl])?"
)
"""A tooth's label, such as U1 tip or LR6MB. Its first L means lower, unless a jaw follows it."""
_EDGE = "|o|t|e|tip|edge|(incisal|incisor|crown)(tip|edge)|incisal"
_APEX = "a|ap|apex|root|root(apex|tip)"
_CUSP = "|t|tip|mb|(mb|mesiobuccal|mesial|buccal)?cusp(tip)?"
_LATIN = {"is": "UIT", "ii": "LIT", "isa": "UIA", "iia": "LIA"}
_LATIN |= {"incisionsuperius": "UIT", "incisioninferius": "LIT"}


def _plain(label: str) -> str:
    """Drop case, spaces and punctuation, and write every kind of apostrophe alike."""
    one_apostrophe = re.sub("[`\u00b4\u2018\u2019\u2032]", "'", label)
    return re.sub(r"[\s\u200b\ufeff_.()-]", "", one_apostrophe).casefold()


def _table() -> dict[str, Match]:
    names = {s: s for s in NAMES} | {name: s for s, name in NAMES.items()}
    names |= {name: s for s, others in _OTHER_NAMES.items() for name in others}
    table: dict[str, Match] = {}
    for name, symbol in names.items():
        if symbol in BILATERAL and len(name) > 1:
            for mark, side in _SIDES.items():
                table[_plain(mark + name)] = table[_plain(name + mark)] = (symbol, side)
    return table | {_plain(name): (symbol, None) for name, symbol in names.items()}


_TABLE = _table()


def identify(label: str) -> Match | None:
    """Match one label: ``RGo`` is ``("Go", "right")``, and ``U1 apex`` is ``("UIA", None)``."""
    return _ranked(label)[1]


def identify_all(labels: Sequence[str]) -> list[Match | None]:
    """Match a subject's labels. Where a tooth is named in two ways, the more exact way counts."""
    if "ui" in map(_plain, labels):  # Beside UI, LI is the lower incisor and not the lower lip.
        labels = ["L1" if label.strip() == "LI" else label for label in labels]
    ranked = [_ranked(label) for label in labels]
    best: dict[str, int] = {}
    for rank, match in ranked:
        if match is not None:
            best[match[0]] = min(rank, best.get(match[0], rank))
    return [match if match and rank == best[match[0]] else None for rank, match in ranked]


def without_list_name(label: str, source: str) -> str:
    """Take the name of a list or file out of a label that Slicer made from it."""
    numbered = re.fullmatch(r"(.+)[-_](\d+)", label)
    if numbered and numbered[1] in (source, source.partition(".")[0]):
        return f"Unnamed-{numbered[2]}"
    return label


def is_named(label: str) -> bool:
    """Tell a name that a person gave from one that Slicer numbered, such as ``Doe_Jane-3``."""
    return re.search(r"^\s*$|[-_]\d+( \(\d+\))?$", label) is None


@lru_cache(maxsize=256)
def _ranked(label: str) -> tuple[int, Match | None]:
    """Match a label, and rank it from 0 for Cephalo's own names to 4 for a bare tooth's number."""
    plain = _plain(label)
    if label.strip() in _LOOKALIKES:
        return 0, None
    if plain in _TABLE:
        return 0, _TABLE[plain]
    if plain in _LATIN:
        return 1, (_LATIN[plain], None)
    if (tooth := _TOOTH.fullmatch(plain)) is None or (point := _point_of(tooth)) is None:
        return 0, None
    jaw = "U" if tooth["jaw"].startswith(("u", "max", "mx")) else "L"
    side = _SIDES.get(tooth["before"] or tooth["within"] or tooth["after"])
    rank = 1 if tooth["part"] else 3
    return rank + 1 if side else rank, (jaw + point, side)


def _point_of(tooth: re.Match[str]) -> str | None:
    """Name the point on a tooth, as the last two letters of its symbol."""
    part = tooth["part"]
    if tooth["prime"]:  # Q3DC writes U'1 for the apex.
        return "IA" if tooth["incisor"] and not part else None
    if tooth["premolar"]:
        return "PM" if part == "o" or re.fullmatch(_CUSP, part) else None
    if not tooth["incisor"]:  # A molar's O lies in its fossa, some mm from the cusp's tip.
        return "MT" if re.fullmatch(_CUSP, part) else None
    if part == "r":  # UR1R lies halfway down the tooth. U1R might mean right, or root.
        return "IR" if tooth["within"] else None
    if re.fullmatch(_APEX, part):
        return "IA"
    return "IT" if re.fullmatch(_EDGE, part) else None
