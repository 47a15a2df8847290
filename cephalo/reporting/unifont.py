"""Supply the font of last resort: GNU Unifont, which is coarse but has every script."""

import io
import lzma
import unicodedata
import zlib
from functools import cache

import numpy as np
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont

from cephalo.io.files import DATA

HEIGHT, BELOW_BASELINE = 16, 2
"""The rows of dots in each letter, and how many of them hang under the line."""


@cache
def bitmaps() -> dict[int, str]:
    """Give each letter's dots in hexadecimal, by its code point."""
    lines = lzma.decompress((DATA / "fonts" / "unifont.hex.xz").read_bytes()).decode().split()
    return {int(line[:4], 16): line[5:] for line in lines}


def has(letter: str) -> bool:
    return ord(letter) in bitmaps()


@cache
def font_with(word: str) -> str:
    """Register a font that has the word's letters, and return its name."""
    from pixel_font_builder import FontBuilder, Glyph

    builder = FontBuilder()
    builder.meta_info.family_name = family = f"Unifont{zlib.crc32(word.encode()):08x}"
    builder.font_metric.font_size = HEIGHT
    builder.font_metric.horizontal_layout.ascent = HEIGHT - BELOW_BASELINE
    builder.glyphs.append(Glyph(".notdef"))
    for letter in sorted(set(word)):
        packed = np.frombuffer(bytes.fromhex(bitmaps()[ord(letter)]), np.uint8)
        dots = np.unpackbits(packed).reshape(HEIGHT, -1).tolist()
        name, left, advance = f"uni{ord(letter):04X}", 0, len(dots[0])
        if unicodedata.category(letter) == "Mn":  # An accent goes over the letter before it.
            left, advance = -advance, 0
        builder.glyphs.append(Glyph(name, (left, -BELOW_BASELINE), advance, bitmap=dots))
        builder.character_mapping[ord(letter)] = name
    file = io.BytesIO()
    builder.to_ttf_builder().save(file)
    registerFont(TTFont(family, io.BytesIO(file.getvalue())))
    return family
