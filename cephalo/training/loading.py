"""Load whatever a user gives as ``--model``: an exported model, a training run or a checkpoint."""

from pathlib import Path

from cephalo.detection.model import Model, open_model, sha256, shipped_model
from cephalo.training.extra import checkpoint_in, training_extra


def load_model(path: Path | None = None) -> Model:
    """Load the model at ``path``, or the shipped one. Only a checkpoint needs torch."""
    if path is None:
        return shipped_model()
    if (checkpoint := checkpoint_in(path)) is None:
        return open_model(path)
    with training_extra():
        from cephalo.training.direct import open_checkpoint

        card, run = open_checkpoint(checkpoint)
    return Model(card, run, checkpoint, sha256(checkpoint.read_bytes()))
