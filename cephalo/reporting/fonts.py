"""Text in any script, as the markup of a ReportLab paragraph.

A word takes the first font that has all its letters: ReportLab's own, one of the system's, or
the shipped Unifont, which is coarse but has every script.
"""

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from cephalo.reporting.unifont import bitmaps, font_of

REGULAR, BOLD = "Vera", "VeraBd"
_FOLDERS = ("/usr/share/fonts", "/System/Library/Fonts", "/Library/Fonts", "$WINDIR/Fonts")
_SYSTEM = """dejavusans.ttf|arial.ttf|arial unicode.ttf|msyh.ttc|yugothr.ttc|malgun.ttf|leelawui.ttf
    |nirmala.ttf|wqy-microhei.ttc|wqy-zenhei.ttc|droidsansfallbackfull.ttf|nanumgothic.ttf"""
_DIRECTIONS = {"L": "l", "R": "r", "AL": "r", "NSM": "m", "EN": "n", "AN": "n"}


@cache
def register() -> list[Any]:
    """The regular font and the bold one."""
    fonts = [TTFont(name, f"{name}.ttf") for name in (REGULAR, BOLD)]
    for font in fonts:
        registerFont(font)
    return fonts


def markup(text: str) -> str:
    words = _in_visual_order(unicodedata.normalize("NFC", " ".join(text.split()))).split()
    return " ".join(
        escape(word) if _has(register()[0], word) else _in_other_font(word) for word in words
    )


def unprintable(text: str) -> set[str]:
    odd = {letter for letter in text if not letter.isspace() and not _has(register()[0], letter)}
    odd -= {letter for letter in odd if any(_has(font, letter) for font in _system_fonts())}
    return {letter for letter in odd if ord(letter) not in bitmaps()}


def _in_visual_order(text: str) -> str:
    """Join Arabic letters, and reverse each right-to-left stretch but for its numbers."""
    kinds = "".join(_DIRECTIONS.get(unicodedata.bidirectional(letter), " ") for letter in text)
    for stretch in reversed([*re.finditer(r"r([^l]*[rmn])?", kinds)]):
        from arabic_reshaper import reshape

        start, end = stretch.span()
        parts = re.findall(r"\d+(?:[-./:]\d+)*|.", reshape(text[start:end]))
        mirrored = "".join(reversed(parts)).translate(str.maketrans("()[]", ")(]["))
        text = text[:start] + mirrored + text[end:]
    return text


def _in_other_font(word: str) -> str:
    if (font := next((each for each in _system_fonts() if _has(each, word)), None)) is None:
        runs = ["".join(run) for _, run in groupby(word, lambda letter: ord(letter) in bitmaps())]
        if len(runs) > 1:
            return "".join(map(_in_other_font, runs))
        word = "".join(letter if ord(letter) in bitmaps() else "\ufffd" for letter in word)
        font = font_of("".join(sorted({*word})))
    return f'<font name="{font.fontName}">{escape(word)}</font>'


def _has(font: Any, word: str) -> bool:
    return all(font.face.charToGlyph.get(ord(letter)) for letter in word)


def _system_fonts() -> Iterator[Any]:
    return filter(None, map(_opened, _system_files()))


@cache
def _system_files() -> list[Path]:
    found = {p.name.lower(): p for f in _FOLDERS for p in Path(os.path.expandvars(f)).rglob("*.*")}
    return [found[name] for name in map(str.strip, _SYSTEM.split("|")) if name in found]


@cache
def _opened(path: Path) -> Any:
    with suppress(TTFError, OSError):  # Some may not be embedded.
        registerFont(font := TTFont(path.stem, str(path)))
        return font
    return None
