"""Run a network through torch: on a GPU if one works, and otherwise on the CPU."""

import logging
import threading
from collections.abc import Callable
from pathlib import Path

import torch

from cephalo.core.shapes import Array
from cephalo.detection.card import Card, parse_card
from cephalo.training.checkpoint import read_checkpoint

_log = logging.getLogger(__name__)


def open_checkpoint(path: Path) -> tuple[Card, Callable[[Array], Array]]:
    """Give a checkpoint's card, and a function that runs its network."""
    state = read_checkpoint(path)
    network, one_at_a_time = state.network.eval(), threading.Lock()
    on_gpu = torch.cuda.is_available()
    if not on_gpu:
        _log.warning("No GPU was found, so %s runs on the CPU.", path.name)
    _log.warning("A checkpoint's sigma is not calibrated; 'cephalo export' does that.")

    def run(images: Array) -> Array:
        nonlocal on_gpu
        with one_at_a_time:
            if on_gpu:
                try:
                    # TF32, cuDNN's default, would part the points from ONNX Runtime's.
                    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                        return forward(network.to("cuda"), images)
                except RuntimeError as error:  # Out of memory, or a GPU too old for this torch.
                    on_gpu, cause = False, str(error).partition("\n")[0]
                    _log.warning("The GPU failed (%s), so %s runs on the CPU.", cause, path.name)
                    # A failed GPU may not give its copy back.
                    state.network = read_checkpoint(path).network.eval()
            return forward(state.network, images)

    return parse_card(state.card()), run


def forward(network: torch.nn.Module, images: Array) -> Array:
    """Run a network on an array of images, on the device where its weights are."""
    with torch.no_grad():
        maps: Array = network(torch.tensor(images).to(next(network.parameters()))).cpu().numpy()
    return maps
