"""What code without torch needs to know of training: its files' names, and how to install it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cephalo.core.errors import CephaloError

BEST, LAST = "best.pt", "last.pt"


def checkpoint_in(path: Path) -> Path | None:
    """``path`` if it names a checkpoint, or a run's best one. An exported model has none."""
    if not path.is_dir():
        return path if path.suffix.lower() in (".pt", ".pth", ".ckpt") else None
    best = best_of(path)
    return best if best.exists() and not (path / "model.json").exists() else None


def best_of(run: Path) -> Path:
    return run / BEST if (run / BEST).exists() else run / LAST


@contextmanager
def training_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise CephaloError(
            "missing-extra",
            f'This command needs {error.name}; in Cephalo\'s folder run: pip install ".[train]"',
        ) from error
