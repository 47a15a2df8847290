"""Limit the size of an input. Readers check it before they load anything."""

from cephalo.core.errors import CephaloError

MOST_VOXELS = 1280**3
MOST_UNPACKED_BYTES = 10 * 10**9
"""This leaves room for that many voxels of four bytes, and a viewer."""
MOST_ENTRIES = 100_000


def check_voxels(name: str, count: int) -> None:
    if count > MOST_VOXELS:
        raise CephaloError(
            "too-large",
            f"{name} has {count:,} voxels, and the limit is 1280 x 1280 x 1280; "
            "crop it or resample it coarser.",
        )
