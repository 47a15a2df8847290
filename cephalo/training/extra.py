"""Tell code without torch what a run's files are called, and how to install what is missing."""

from contextlib import AbstractContextManager
from pathlib import Path

from cephalo.core.packages import advising_on_packages

BEST, LAST = "best.pt", "last.pt"


def checkpoint_in(path: Path) -> Path | None:
    """Give the checkpoint that a path names, or a run's best one. An exported model has none."""
    if not path.is_dir():
        return path if path.suffix.lower() in (".pt", ".pth", ".ckpt") else None
    best = best_of(path)
    return best if best.exists() and not (path / "model.json").exists() else None


def best_of(run: Path) -> Path:
    """Give a run's best checkpoint, or its last if it has no best."""
    return run / BEST if (run / BEST).exists() else run / LAST


def training_extra() -> AbstractContextManager[None]:
    """Guard an import of torch or its like, so that its absence is refused with the remedy."""
    return advising_on_packages("train")
