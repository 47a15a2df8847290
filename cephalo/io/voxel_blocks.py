"""Read a raw or deflated block of voxels in one pass, a plane at a time.

ITK's readers pad short files, skip checksums and hold a NIfTI twice. Here a short block raises
EOFError, and a damaged one ``zlib.error``.
"""

import math
import mmap
import sys
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cephalo.core.shapes import Array
from cephalo.core.threads import cores
from cephalo.io.values import TYPES, gather, rescaled


@dataclass(frozen=True)
class Block:
    path: Path
    start: int
    deflated: bool
    big_endian: bool
    skip: int = 0
    """Bytes before the voxels, once inflated; -1 puts the voxels at the end."""
    kind: str | None = None
    """The stored type, where it is not the one that ITK reports."""
    rescale: tuple[float, float] = (1, 0)


def read_block(block: Block, shape: tuple[int, ...], reported: str) -> Array:
    kind = np.dtype(block.kind or reported).newbyteorder(">" if block.big_endian else "<")
    length, skip = math.prod(shape) * kind.itemsize, block.skip
    with block.path.open("rb") as stream:
        if block.deflated:
            if skip < 0:
                stream.seek(block.start)
                skip = max(0, sum(map(len, inflated(stream, length))) - length)
            stream.seek(block.start)
            pieces = _pieces(inflated(stream, skip + length), skip, length // shape[0], shape[0])
        else:
            spare = stream.seek(0, 2) - block.start - length
            if spare < max(skip, 0):
                raise EOFError
            stream.seek(block.start + (spare if skip < 0 else skip))
            if kind.isnative and kind in TYPES and block.rescale == (1, 0):
                return _read_as_is(block.path, stream.tell(), _in_small_pages(shape, kind))
            pieces = (stream.read(length // shape[0]) for _ in range(shape[0]))
        planes = (np.frombuffer(piece, kind).reshape(shape[1:]) for piece in pieces)
        return gather(shape[0], enumerate(rescaled(plane, *block.rescale) for plane in planes))


def _in_small_pages(shape: tuple[int, ...], kind: np.dtype) -> Array:
    """NumPy asks Linux for huge pages, which a virtual machine must first win back from its host.

    After a few idle seconds, that takes several times as long as reading the scan.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            memory = mmap.mmap(-1, math.prod(shape) * kind.itemsize, access=mmap.ACCESS_COPY)
            return np.frombuffer(memory, kind.name).reshape(shape)
    return np.empty(shape, kind.name)


def _read_as_is(path: Path, start: int, voxels: Array) -> Array:
    """On several cores, as most of the time goes into touching new memory."""

    def fill(part: Array) -> None:
        with path.open("rb") as stream:
            stream.seek(start + part.ctypes.data - voxels.ctypes.data)
            if stream.readinto(part.data) < part.nbytes:
                raise EOFError

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(fill, np.array_split(voxels.ravel(), min(cores(), voxels.size))))
    return voxels


def inflated(stream: BinaryIO, least: int) -> Iterator[bytes]:
    """Whole gzip or zlib members, each verified at its end, until they give ``least`` bytes."""
    pending = b""
    while least > 0:
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        while not inflater.eof:
            if not (pending := pending or stream.read(1 << 16)):
                raise EOFError
            chunk = inflater.decompress(pending, 1 << 18)
            pending = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            least -= len(chunk)
            yield chunk


def _pieces(chunks: Iterator[bytes], skip: int, size: int, count: int) -> Iterator[bytes]:
    """Drains the chunks, so that the checksum is reached."""
    held: list[bytes] = []
    length = 0
    for chunk in chunks:
        chunk, skip = chunk[skip:], max(0, skip - len(chunk))
        while count and length + len(chunk) >= size:
            yield b"".join([*held, chunk[: size - length]])
            chunk, held, length, count = chunk[size - length :], [], 0, count - 1
        if count:
            held.append(chunk)
            length += len(chunk)
