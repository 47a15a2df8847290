"""Turn text in any script into the markup of a ReportLab paragraph.

A word takes the first font that has all its letters: ReportLab's own, one of the system's, or
the shipped Unifont.
"""

import os
import unicodedata
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

from arabic_reshaper import reshape
from bidi.algorithm import get_display
from reportlab.pdfbase.pdfmetrics import getFont, registerFont
from reportlab.pdfbase.ttfonts import TTFError, TTFont

from cephalo.reporting import unifont

REGULAR, BOLD = "Vera", "VeraBd"
_FOLDERS = ("/usr/share/fonts", "/System/Library/Fonts", "/Library/Fonts", "$WINDIR/Fonts")
_SYSTEM_FONTS = (
    *("dejavusans.ttf", "arial.ttf", "arial unicode.ttf"),
    *("msyh.ttc", "yugothr.ttc", "malgun.ttf", "leelawui.ttf", "nirmala.ttf"),
    *("wqy-microhei.ttc", "wqy-zenhei.ttc", "droidsansfallbackfull.ttf", "nanumgothic.ttf"),
)

registerFont(TTFont(REGULAR, "Vera.ttf"))
registerFont(TTFont(BOLD, "VeraBd.ttf"))


def markup(text: str) -> str:
    """Escape a text, join and order its right-to-left letters, and give each word a font."""
    # Pasted text may hold invisible marks, some of which ``get_display`` refuses.
    words = ["".join(filter(str.isprintable, word)) for word in reshape(text).split()]
    plain = unicodedata.normalize("NFC", " ".join(words))
    return " ".join(map(_in_a_font, get_display(plain).split()))


def unprintable(text: str) -> set[str]:
    """List the letters of a text that no font here has."""
    letters = set("".join(text.split()))
    return {one for one in letters if not _font_for(one) and not unifont.has(one)}


def font_of(word: str) -> str:
    """Name the best font for a word. It lacks those letters that are ``unprintable``."""
    return _font_for(word) or unifont.font_with("".join(filter(unifont.has, word)))


def _in_a_font(word: str) -> str:
    if len(word) > 1 and not _font_for(word) and not all(map(unifont.has, word)):
        return "".join(map(_in_a_font, word))
    if unprintable(word):
        word = "\N{REPLACEMENT CHARACTER}"
    font = font_of(word)
    return escape(word) if font == REGULAR else f'<font name="{font}">{escape(word)}</font>'


def _font_for(word: str) -> str | None:
    """Name the first font, short of Unifont, that has all the word's letters."""
    if _has(getFont(REGULAR), word):
        return REGULAR
    for font in map(_opened, _system_files()):
        if font and _has(font, word):
            return str(font.fontName)
    return None


def _has(font: Any, word: str) -> bool:
    return all(font.face.charToGlyph.get(ord(letter)) for letter in word)


@cache
def _system_files() -> list[Path]:
    found: dict[str, Path] = {}
    for folder in _FOLDERS:
        found |= {path.name.lower(): path for path in Path(os.path.expandvars(folder)).rglob("*.*")}
    return [found[name] for name in _SYSTEM_FONTS if name in found]


@cache
def _opened(path: Path) -> Any:
    with suppress(TTFError, OSError):  # Some fonts forbid embedding.
        registerFont(font := TTFont(path.stem, str(path)))
        return font
    return None
