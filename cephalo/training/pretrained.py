"""Start the backbone from published weights: DINOv2's or Google's ViT."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed, resample_patch_embed
from torch import Tensor

from cephalo.core.errors import CephaloError
from cephalo.training.network import Network
from cephalo.training.recipe import PATCH

_LAYERS = {
    "norm1": ("norm1", "layernorm_before"),
    "norm2": ("norm2", "layernorm_after"),
    "attn.proj": ("attention.output.dense",),
    "mlp.fc1": ("mlp.fc1", "intermediate.dense"),
    "mlp.fc2": ("mlp.fc2", "output.dense"),
}
"""For timm's name of each layer of a block, these are the publishers' names."""


def load_backbone(network: Network, name: str) -> None:
    """Fill the transformer with a model's first blocks, for its own channels and patches."""
    try:
        published = load_file(hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # The hub, its transports and safetensors share no narrower base.
        raise CephaloError(
            "download-failed",
            f"{name} could not be downloaded; check the connection, or give --no-pretrained.",
        ) from error
    source = {key.removeprefix("vit."): value for key, value in published.items()}
    positions, grid = source["embeddings.position_embeddings"], [network.grid] * 2
    kernel = source["embeddings.patch_embeddings.projection.weight"]
    if network.vit.patch_embed.proj.in_channels == 1:
        kernel = kernel.sum(dim=1, keepdim=True)
    state = {
        "cls_token": source["embeddings.cls_token"] + positions[:, :1],
        "pos_embed": resample_abs_pos_embed(positions[:, 1:], grid, num_prefix_tokens=0),
        "patch_embed.proj.weight": resample_patch_embed(kernel, [PATCH, PATCH]),
        "patch_embed.proj.bias": source["embeddings.patch_embeddings.projection.bias"],
        "norm.weight": source["layernorm.weight"],
        "norm.bias": source["layernorm.bias"],
    }
    for index in range(len(network.vit.blocks)):
        prefix = f"encoder.layer.{index}."
        layer = {k.removeprefix(prefix): v for k, v in source.items() if k.startswith(prefix)}
        state |= {f"blocks.{index}.{key}": value for key, value in _block(layer).items()}
    network.vit.load_state_dict(state)


def _block(layer: dict[str, Tensor]) -> dict[str, Tensor]:
    scales = {f"ls{n}.gamma": f"layer_scale{n}.lambda1" for n in (1, 2)}
    block = {ours: layer[theirs] for ours, theirs in scales.items() if theirs in layer}
    for kind in ("weight", "bias"):
        for ours, names in _LAYERS.items():
            (theirs,) = {f"{name}.{kind}" for name in names} & layer.keys()
            block[f"{ours}.{kind}"] = layer[theirs]
        block[f"attn.qkv.{kind}"] = torch.cat(
            [layer[f"attention.attention.{part}.{kind}"] for part in ("query", "key", "value")]
        )
    return block
