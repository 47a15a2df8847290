"""Where a DICOM file's pixels lie and how they are stored, so that its tags are parsed once."""

import zlib
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from typing import TYPE_CHECKING, Any, BinaryIO

from cephalo.io.dicom_tags import value

if TYPE_CHECKING:
    from pydicom import Dataset

Span = tuple[int, int]
"""An offset in the file, and a length."""

_DEFLATED = "1.2.840.10008.1.2.1.99"
_BIG_ENDIAN = "1.2.840.10008.1.2.2"
_ITEM, _END = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_COLUMNS = 0x00280011
_META_BYTES, _HEAD_BYTES = 1 << 10, 1 << 22
_FOR_THE_CODEC = (
    *("Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation", "PlanarConfiguration"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation"),
)


@dataclass(frozen=True, eq=False)
class Layout:
    syntax: str
    tags: dict[str, Any]
    compressed: bool
    frames: list[list[Span]]
    """Each frame's parts. Empty where the whole file is deflated."""

    @property
    def order(self) -> str:
        return ">" if self.syntax == _BIG_ENDIAN else "<"


def find_layout(stream: BinaryIO, dataset: "Dataset", count: int) -> Layout | None:
    """``stream`` stands at the pixel data's tag. None if the file ends before that data does."""
    syntax = str(dataset.file_meta.get("TransferSyntaxUID", ""))
    tags = {key: found for key in _FOR_THE_CODEC if (found := value(dataset, key)) is not None}
    if syntax == _DEFLATED:  # pydicom has inflated all of it, and so verified its length.
        return Layout(syntax, tags, False, [])
    element = stream.read(8)
    if element[4:6] in (b"OB", b"OW", b"UN"):  # As a length, each would be odd.
        element = element[:4] + stream.read(4)
    if len(element) < 8 or element[:4] not in (b"\xe0\x7f\x10\x00", b"\x7f\xe0\x00\x10"):
        return None
    if element[4:] == b"\xff" * 4:
        frames = _compressed_frames(stream, count)
        return Layout(syntax, tags, True, frames) if frames else None
    start = stream.tell()
    length = int.from_bytes(element[4:], "big" if syntax == _BIG_ENDIAN else "little")
    size = tags["Rows"] * tags["Columns"] * tags["SamplesPerPixel"] * tags["BitsAllocated"] // 8
    if min(length, stream.seek(0, 2) - start) < count * size:
        return None
    return Layout(syntax, tags, False, [[(start + n * size, size)] for n in range(count)])


def deflated_voxels(stream: BinaryIO) -> int:
    """How many a deflated file states, from its start alone; 0 for any other file.

    pydicom inflates all of such a file to read one tag.
    """
    from pydicom.filereader import read_dataset

    def is_past(tag: int, *_: Any) -> bool:
        return tag > _COLUMNS

    stream.seek(0)
    if _DEFLATED.encode() not in (meta := stream.read(_META_BYTES)):
        return 0
    with suppress(Exception):
        stream.seek(144 + int.from_bytes(meta[140:144], "little"))  # Past the file meta group.
        head = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(_HEAD_BYTES), _HEAD_BYTES)
        tags = read_dataset(BytesIO(head), False, True, stop_when=is_past)
        return int(tags.Rows * tags.Columns * int(value(tags, "NumberOfFrames") or 1))
    return 0


def _compressed_frames(stream: BinaryIO, count: int) -> list[list[Span]] | None:
    spans, openings = [], []
    while (item := stream.read(8))[:4] == _ITEM and len(item) == 8:
        start, length = stream.tell(), int.from_bytes(item[4:], "little")
        spans.append((start, length))
        openings.append(stream.read(3))
        stream.seek(start + length)
        if length % 2 and stream.read(1) == _ITEM[:1]:  # A padding byte may go uncounted.
            stream.seek(start + length)
    if item[:4] != _END or len(spans) <= count:
        return None
    spans, openings = spans[1:], openings[1:]  # The first item is a table of offsets, often empty.
    if count == 1:
        return [spans]
    # A frame in several parts is told by the codec's opening marker.
    firsts = [n for n, mark in enumerate(openings) if len(spans) == count or mark == openings[0]]
    return (
        [spans[a:b] for a, b in pairwise([*firsts, len(spans)])] if len(firsts) == count else None
    )
