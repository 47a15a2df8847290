"""Open an exported landmark model, which is ``model.onnx`` with its card ``model.json``."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.core.threads import cores
from cephalo.detection.card import FORMAT_VERSION, Card, parse_card
from cephalo.io.files import DATA, versioned_json

_EXTERNAL_DATA = b"\x0a\x08location\x12"
"""How ONNX stores the key that names such a file."""


@dataclass(frozen=True, eq=False)
class Model:
    """Holds a network that is ready to run, with its card and the file that it came from."""

    card: Card
    run: Callable[[Array], Array]
    path: Path
    sha256: str

    @property
    def name(self) -> str:
        return self.card.name

    def logits(self, patch: Array) -> Array:
        """Run the network on a square grey crop. Of the 29 maps, any that it lacks is zero."""
        order = self.card.landmarks
        maps = self.run(self.card.normalise(patch)[None])
        cells = maps.shape[-1] if maps.ndim else 0
        if maps.shape != (1, len(order), cells, cells) or cells < 3 or not np.isfinite(maps).all():
            raise CephaloError(
                "bad-model",
                f"{self.path} does not give a square map of finite numbers for each of its "
                f"card's {len(order)} landmarks (its output is {maps.shape}); export it again.",
            )
        blank = np.zeros((cells, cells), maps.dtype)
        return np.array([maps[0, order.index(s)] if s in order else blank for s in SYMBOLS])


def open_model(path: Path) -> Model:
    """Open an exported model, given its folder or either of its two files."""
    card_path = path / "model.json" if path.is_dir() else path.with_suffix(".json")
    with versioned_json(card_path, "model card", FORMAT_VERSION) as stored:
        card, promised = parse_card(stored), stored.get("sha256")
    weights = card_path.with_suffix(".onnx")
    digest, run = _open_onnx(weights, promised)
    return Model(card, run, weights, digest)


@cache
def shipped_model() -> Model:
    """Open Cephalo's own model, once in each process."""
    return open_model(DATA / "model")


def sha256(content: bytes) -> str:
    """Give the digest by which a model is known."""
    return hashlib.sha256(content).hexdigest()


def _open_onnx(path: Path, promised: str | None) -> tuple[str, Callable[[Array], Array]]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Its first event is logged as it is imported.
    import onnxruntime

    try:
        weights = path.read_bytes()
    except OSError:
        weights = b""
    digest = sha256(weights)
    if not weights or promised not in (None, digest):
        raise CephaloError(
            "bad-model",
            f"{path} is absent, damaged or not the file that its card describes; "
            "install or export the model again.",
        )
    if _EXTERNAL_DATA in weights:  # They would be sought in the current folder, and unchecked.
        raise CephaloError(
            "bad-model",
            f"{path} keeps its weights in another file; export it with external_data=False.",
        )
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = cores()  # With 0, it would pin each thread to a core.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no narrower base.
        raise CephaloError(
            "bad-model", f"ONNX Runtime cannot load {path}; update it or export the model again."
        ) from error

    def run(images: Array) -> Array:
        try:
            return np.asarray(session.run(None, {session.get_inputs()[0].name: images})[0])
        except Exception as error:
            raise CephaloError(
                "bad-model",
                f"{path} does not run on one 32-bit input of shape {images.shape}; "
                "correct the size or channels on its card.",
            ) from error

    return digest, run
