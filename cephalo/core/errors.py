"""What Cephalo tells its user: a refusal, or a warning beside a result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass


class CephaloError(Exception):
    """An expected failure. The message is one sentence with the cause and the remedy."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Notice:
    """A reason to review a result. docs/formats.md lists the codes."""

    code: str
    message: str


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise CephaloError(
            "too-large", "The input does not fit in memory; crop it or resample it coarser."
        ) from error


def listing(items: Sequence[str], most: int = 12) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if items[most:] else "")
