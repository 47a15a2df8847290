"""What Cephalo tells its user: a refusal, or a warning beside a result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass


class CephaloError(Exception):
    """An expected failure, whose message is one sentence with the cause and the remedy."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Notice:
    """A warning beside a result. ``cephalo.checks`` makes them."""

    code: str
    message: str


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn a lack of memory inside the block into a refusal that names it."""
    try:
        yield
    except MemoryError as error:
        raise CephaloError(
            "too-large", "The input does not fit in memory; crop it or resample it coarser."
        ) from error


def listing(items: Sequence[str], most: int = 12) -> str:
    """Join names for a sentence, and count those beyond the first ``most``."""
    named = ", ".join(items[:most])
    return named if len(items) <= most else f"{named} and {len(items) - most} more"
