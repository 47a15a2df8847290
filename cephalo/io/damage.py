"""Refuse a file that cannot be read in one plain sentence, in place of a library's errors."""

import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cephalo.core.errors import CephaloError


def damaged(path: Path, kind: str) -> CephaloError:
    return CephaloError(
        "unreadable",
        f"{path.name} is truncated, damaged or not {kind} data; copy or export it again.",
    )


def truncated(path: Path) -> CephaloError:
    return CephaloError(
        "truncated",
        f"{path.name} is truncated: it ends before its image data does; copy or export it again.",
    )


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn the system's failure to open a path into a refusal."""
    try:
        yield
    except OSError as error:
        raise CephaloError(
            "unreadable", f"Cannot open {path} ({error.strerror}); check the path."
        ) from error


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hide what decoders print. The C ones write to the descriptor, past ``sys.stderr``."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        with suppress(OSError):  # A windowed process may have no standard error.
            saved = os.dup(2)
            stack.callback(os.close, saved)
            stack.callback(os.dup2, saved, 2)
            with open(os.devnull, "wb") as sink:
                os.dup2(sink.fileno(), 2)
        yield
