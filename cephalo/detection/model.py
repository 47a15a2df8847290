"""A landmark model on disk: ``model.onnx`` and its card, ``model.json``."""

import hashlib
from pathlib import Path

import numpy as np

from cephalo.anatomy import SYMBOLS
from cephalo.errors import CephaloError
from cephalo.files import DATA, versioned_json
from cephalo.shapes import Array
from cephalo.threads import thread_limit

FORMAT_VERSION = 1
NORMALISATION = "standardise"
DECODING = "softmax-dark"


class Model:
    """Runs the network through ONNX Runtime. ``path`` is its folder or either file."""

    def __init__(self, path: Path | None = None) -> None:
        path = path or DATA / "model"
        card_path = path / "model.json" if path.is_dir() else path.with_suffix(".json")
        with versioned_json(card_path, "model card", FORMAT_VERSION) as card:
            if (card["normalisation"], card["decoding"]) != (NORMALISATION, DECODING):
                raise ValueError("its normalisation or decoding is unknown")
            self._order = [card["landmarks"].index(symbol) for symbol in SYMBOLS]
            self.name = str(card["name"])
            self.size, self.search_size = int(card["size"]), int(card["search_size"])
            self.crop_radii = float(card["crop_radii"])
            self.target_sigma = float(card["target_sigma"])
            self.template = np.array([card["template"][s] for s in SYMBOLS], dtype=float)
            self.sha256 = str(card["sha256"])
        self._open(card_path.with_suffix(".onnx"))

    def _open(self, path: Path) -> None:
        import onnxruntime

        weights = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(weights).hexdigest() != self.sha256:
            raise CephaloError(
                "bad-model",
                f"{path} is absent, damaged or not the file that its card describes; "
                "install or export the model again.",
            )
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = thread_limit() or 0
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base.
            raise CephaloError(
                "bad-model",
                f"ONNX Runtime cannot load {path}; update it or export the model again.",
            ) from error

    def logits(self, patch: Array) -> Array:
        """A standardised square patch to one map for each landmark."""
        return np.asarray(self._session.run(None, {"image": patch[None, None]})[0][0, self._order])
