"""The labels that people give landmarks, matched to Cephalo's symbols."""

import re
from functools import lru_cache

from cephalo.core.anatomy import BILATERAL, NAMES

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


def _plain(label: str) -> str:
    return re.sub(
        r"[\s\u200b\ufeff_.()-]", "", re.sub("[`\u00b4\u2018\u2019\u2032]", "'", label)
    ).casefold()


def _table() -> dict[str, tuple[str, str | None]]:
    names = {s: s for s in NAMES} | {name: s for s, name in NAMES.items()}
    names |= {name: s for s, others in _OTHER_NAMES.items() for name in others}
    table: dict[str, tuple[str, str | None]] = {}
    for name, symbol in names.items():
        if symbol in BILATERAL and len(name) > 1:
            for mark, side in _SIDES.items():
                table[_plain(mark + name)] = table[_plain(name + mark)] = (symbol, side)
    return table | {_plain(name): (symbol, None) for name, symbol in names.items()}


_TABLE = _table()


@lru_cache(maxsize=256)
def identify(label: str) -> tuple[str, str | None] | None:
    """The symbol and its side, if it has one: ``RGo`` is ``("Go", "right")``."""
    return None if label.strip() in _LOOKALIKES else _TABLE.get(_plain(label))
