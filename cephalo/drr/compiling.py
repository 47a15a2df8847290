"""Compile the tracer's loops with numba, where that is installed, and keep them between runs."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

try:
    import numba
except ImportError:  # It has no build for Slicer 5.12 on macOS.
    numba = None

__all__ = ["compiled", "numba"]


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function, and cache it beside the source, else for the user, else temporarily.

    numba notices an edit to the function's own file only, so call no kernel of another file.
    """
    if numba is None:
        return function
    kernel: Callable[..., Any] = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError, OSError):
        _cache(kernel)
    return kernel


def _cache(kernel: Any) -> None:
    try:
        kernel.enable_caching()
    except RuntimeError:  # None of numba's own places is writable.
        usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_private_folder())
        try:
            kernel.enable_caching()
        finally:
            numba.config.CACHE_DIR = usual


def _private_folder() -> Path:
    """Make a temporary folder that nobody else may write to, since what is cached gets run."""
    user = os.getuid() if hasattr(os, "getuid") else None  # Windows gives each user a folder.
    folder = Path(tempfile.gettempdir()) / f"cephalo-kernels-{user or 0}"
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    own = user is None or (found.st_uid == user and not found.st_mode & 0o022)
    if not (own and stat.S_ISDIR(found.st_mode)):
        raise PermissionError(f"{folder} is open to others")
    return folder
