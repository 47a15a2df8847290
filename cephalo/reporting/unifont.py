"""The shipped Unifont: bitmaps of every script, made into a font of the letters in use."""

import io
import lzma
import re
import unicodedata
import zlib
from functools import cache
from typing import Any

from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont

from cephalo.io.files import DATA

_DOT = 64


@cache
def bitmaps() -> dict[int, str]:
    """16 rows of 8 or 16 dots, in hexadecimal."""
    lines = lzma.decompress((DATA / "fonts" / "unifont.hex.xz").read_bytes()).decode().split()
    return {int(line[:4], 16): line[5:] for line in lines}


@cache
def font_of(letters: str) -> Any:
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    glyphs, metrics = {".notdef": TTGlyphPen(None).glyph()}, {".notdef": (8 * _DOT, 0)}
    names = {ord(letter): f"uni{ord(letter):04X}" for letter in letters}
    for code, name in names.items():
        pen, width, lefts = TTGlyphPen(None), len(bitmaps()[code]) // 4, []
        dots = f"{int(bitmaps()[code], 16):0{16 * width}b}"
        # A combining mark goes over the letter before it.
        back = width if unicodedata.category(chr(code)) == "Mn" else 0
        for row in range(16):
            for run in re.finditer("1+", dots[row * width : (row + 1) * width]):
                left, right = ((end - back) * _DOT for end in run.span())
                pen.moveTo((left, (13 - row) * _DOT))
                for x, y in ((left, 14 - row), (right, 14 - row), (right, 13 - row)):
                    pen.lineTo((x, y * _DOT))
                pen.closePath()
                lefts.append(left)
        glyphs[name], metrics[name] = pen.glyph(), ((width - back) * _DOT, min(lefts, default=0))
    family, file = f"Dots{zlib.crc32(letters.encode()):08x}", io.BytesIO()
    builder = FontBuilder(16 * _DOT)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(metrics)
    builder.setupHorizontalHeader(ascent=14 * _DOT, descent=-2 * _DOT)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
    builder.setupPost()
    builder.save(file)
    registerFont(font := TTFont(family, io.BytesIO(file.getvalue())))
    return font
