"""Define the loss and the optimiser of each preset."""

import math

import torch
from torch import Tensor

from cephalo.detection.crops import cell_centres
from cephalo.training.network import Network
from cephalo.training.recipe import Recipe


def loss(recipe: Recipe, maps: Tensor, points: Tensor, known: Tensor) -> Tensor:
    """Give a batch's mean loss, in which only ``known`` landmarks count

    A point out of sight is NaN.
    """
    each = squared_error if recipe.paper else cross_entropy
    return (each(maps, points, recipe.target_sigma) * known).mean()


def cross_entropy(logits: Tensor, points: Tensor, sigma: float) -> Tensor:
    """Give the cross-entropy between each map's softmax and a Gaussian at its point.

    A point that is out of sight pulls its map, weakly, towards flat, so that the network
    shows doubt there and does not guess.
    """
    x, y = torch.softmax(_log_gaussians(logits, points, sigma), dim=-1).unbind(dim=2)
    log_p = logits.flatten(2).log_softmax(dim=-1)
    peaked = -(log_p * (y[..., :, None] * x[..., None, :]).flatten(2)).sum(dim=-1)
    flat = -log_p.mean(dim=-1) - math.log(log_p.shape[-1])
    return torch.where(points.isfinite().all(dim=-1), peaked, 0.1 * flat)


def squared_error(maps: Tensor, points: Tensor, sigma: float) -> Tensor:
    """Give the paper's loss: each map's mean squared distance from a Gaussian that is 1 high."""
    x, y = _log_gaussians(maps, points, sigma).exp().unbind(dim=2)
    seen = points.isfinite().all(dim=-1)[..., None, None]
    return ((maps - y[..., :, None] * x[..., None, :] * seen) ** 2).mean(dim=(2, 3))


def _log_gaussians(maps: Tensor, points: Tensor, sigma: float) -> Tensor:
    """Give the targets' logarithms along each axis, as batch x landmark x axis x cell."""
    cells = maps.shape[-1]
    centres = torch.as_tensor(cell_centres(cells), dtype=maps.dtype, device=maps.device)
    return -0.5 * ((centres - points.nan_to_num()[..., None]) * cells / sigma) ** 2


def build_optimiser(network: Network, recipe: Recipe) -> torch.optim.AdamW:
    """Build AdamW with a group for each parameter, which holds its ``peak`` rate."""
    groups = []
    for name, parameter in network.named_parameters():
        if name.startswith("vit.blocks."):
            below_top = recipe.depth - 1 - int(name.split(".")[2])
            peak = recipe.backbone_rate * recipe.block_decay**below_top
        elif name.startswith("vit.") and not name.startswith("vit.norm"):
            peak = recipe.backbone_rate * recipe.block_decay**recipe.depth
        else:
            peak = recipe.decoder_rate
        decay = recipe.weight_decay if recipe.paper or parameter.ndim in (2, 4) else 0.0
        groups.append({"params": [parameter], "peak": peak, "weight_decay": decay})
    return torch.optim.AdamW(groups, betas=(0.9, 0.999 if recipe.paper else 0.98), fused=True)
