"""The training loop. A run that is stopped goes on from its last checkpoint."""

import logging
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cephalo.detection.crops import cell_centres
from cephalo.errors import CephaloError
from cephalo.shapes import Array, mean_shape
from cephalo.training import aariz
from cephalo.training.augment import decoy, random_view
from cephalo.training.network import HeatmapViT
from cephalo.training.pretrained import load_backbone
from cephalo.training.recipe import Recipe

CHECKPOINT_VERSION = 1
_SAVE_EVERY = 100
_log = logging.getLogger(__name__)


def train(data: Path, checkpoint: Path, recipe: Recipe) -> None:
    """Fit the network to the ``train`` split, keeping its state in ``checkpoint``."""
    films = aariz.read_films(data, "train", face_radius=0.4 * recipe.size)
    template = mean_shape(np.array([points for _, points in films]))
    template -= (template.min(axis=0) + template.max(axis=0)) / 2
    torch.manual_seed(recipe.seed)
    network = HeatmapViT(recipe.depth)
    optimiser = torch.optim.AdamW(_parameter_groups(network, recipe), betas=(0.9, 0.98), fused=True)
    first = 0
    if checkpoint.exists():
        state = read_checkpoint(checkpoint)
        if state["recipe"] != asdict(recipe):
            raise CephaloError(
                "other-run", f"{checkpoint} is from a run with other settings; use a new folder."
            )
        network.load_state_dict(state["network"])
        optimiser.load_state_dict(state["optimiser"])
        first = state["step"]
    elif recipe.pretrained:
        load_backbone(network)

    losses, started = [], time.monotonic()
    for step in range(first, recipe.steps):
        images, points = _batch(films, template, recipe, step)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * recipe.rate_factor(step)
        loss = heatmap_loss(network(images), points, recipe.target_sigma)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        losses.append(loss.item())
        if (step + 1) % _SAVE_EVERY == 0 or step + 1 == recipe.steps:
            state = {
                "format_version": CHECKPOINT_VERSION,
                "recipe": asdict(recipe),
                "step": step + 1,
                "films": len(films),
                "template": template.tolist(),
                "network": network.state_dict(),
                "optimiser": optimiser.state_dict(),
            }
            checkpoint.parent.mkdir(parents=True, exist_ok=True)
            torch.save(state, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
            minutes = (time.monotonic() - started) / 60
            _log.info(
                "step %d of %d, loss %.3f, %.1f min",
                step + 1,
                recipe.steps,
                np.mean(losses),
                minutes,
            )
            losses.clear()


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Tensors and plain values only: loading runs no code from the file."""
    try:
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        version = state["format_version"]
    except Exception as error:  # torch raises a different type for each kind of damage
        raise CephaloError(
            "bad-checkpoint", f"{path} is not a whole Cephalo checkpoint; train again."
        ) from error
    if version != CHECKPOINT_VERSION:
        raise CephaloError("newer-format", f"{path} has format {version}; update Cephalo.")
    return state


def heatmap_loss(logits: Tensor, points: Tensor, sigma: float) -> Tensor:
    """Cross-entropy between each map's softmax and a Gaussian at its point.

    A point that is out of sight pulls its map, weakly, towards flat, so that the network
    shows doubt there and does not guess.
    """
    cells = logits.shape[-1]
    seen = points.isfinite().all(dim=-1)
    centres = torch.as_tensor(cell_centres(cells), dtype=logits.dtype)
    distance = (centres - points.nan_to_num()[..., None]) * cells / sigma
    x, y = torch.softmax(-0.5 * distance**2, dim=-1).unbind(dim=2)
    log_p = logits.flatten(2).log_softmax(dim=-1)
    peaked = -(log_p * (y[..., :, None] * x[..., None, :]).flatten(2)).sum(dim=-1)
    flat = -log_p.mean(dim=-1) - np.log(cells**2)
    return torch.where(seen, peaked, 0.1 * flat).mean()


def _batch(
    films: list[tuple[Array, Array]], template: Array, recipe: Recipe, step: int
) -> tuple[Tensor, Tensor]:
    """Depends on the seed and the step alone, so a resumed run sees the same images."""
    views, (size, wide, late) = [], recipe.view(step)
    for draw in range(step * recipe.batch, (step + 1) * recipe.batch):
        epoch, place = divmod(draw, len(films))
        order = np.random.default_rng([recipe.seed, 0, epoch]).permutation(len(films))
        rng = np.random.default_rng([recipe.seed, 1, draw])
        pixels, points = films[order[place]]
        views.append(random_view(pixels, points, template, size, wide, rng, halve=late))
    if late and wide:
        views[-1] = decoy(*views[-1], rng)
    images, targets = (torch.tensor(np.array(part)).float() for part in zip(*views, strict=True))
    return images[:, None], targets


def _parameter_groups(network: HeatmapViT, recipe: Recipe) -> list[dict[str, Any]]:
    groups = []
    for name, parameter in network.named_parameters():
        if name.startswith("vit.blocks."):
            below_top = recipe.depth - 1 - int(name.split(".")[2])
            peak = recipe.backbone_rate * recipe.block_decay**below_top
        elif name.startswith("vit.") and not name.startswith("vit.norm"):
            peak = recipe.backbone_rate * recipe.block_decay**recipe.depth
        else:
            peak = recipe.decoder_rate
        decay = recipe.weight_decay if parameter.ndim in (2, 4) else 0.0
        groups.append({"params": [parameter], "peak": peak, "weight_decay": decay})
    return groups
