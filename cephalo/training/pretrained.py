"""Start the backbone from DINOv2's published weights."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from timm.layers import resample_abs_pos_embed, resample_patch_embed
from torch import Tensor

from cephalo.errors import CephaloError
from cephalo.training.network import BACKBONE, GRID, PATCH, HeatmapViT

_LAYERS = {
    "norm1": "norm1",
    "norm2": "norm2",
    "attn.proj": "attention.output.dense",
    "mlp.fc1": "mlp.fc1",
    "mlp.fc2": "mlp.fc2",
}


def load_backbone(network: HeatmapViT) -> None:
    """Fill the transformer with DINOv2's first blocks, for grey input and 16-pixel patches."""
    try:
        source = load_file(hf_hub_download(BACKBONE, "model.safetensors"))
    except OSError as error:
        raise CephaloError(
            "download-failed", f"{BACKBONE} could not be downloaded; check the connection."
        ) from error
    positions = source["embeddings.position_embeddings"]
    kernel = source["embeddings.patch_embeddings.projection.weight"].sum(dim=1, keepdim=True)
    state = {
        "cls_token": source["embeddings.cls_token"] + positions[:, :1],
        "pos_embed": resample_abs_pos_embed(positions[:, 1:], [GRID, GRID], num_prefix_tokens=0),
        "patch_embed.proj.weight": resample_patch_embed(kernel, [PATCH, PATCH]),
        "patch_embed.proj.bias": source["embeddings.patch_embeddings.projection.bias"],
        "norm.weight": source["layernorm.weight"],
        "norm.bias": source["layernorm.bias"],
    }
    for index in range(len(network.vit.blocks)):
        block = _block(source, f"encoder.layer.{index}")
        state |= {f"blocks.{index}.{key}": value for key, value in block.items()}
    network.vit.load_state_dict(state)


def _block(source: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    block = {f"ls{n}.gamma": source[f"{prefix}.layer_scale{n}.lambda1"] for n in (1, 2)}
    for kind in ("weight", "bias"):
        for ours, theirs in _LAYERS.items():
            block[f"{ours}.{kind}"] = source[f"{prefix}.{theirs}.{kind}"]
        block[f"attn.qkv.{kind}"] = torch.cat(
            [source[f"{prefix}.attention.attention.{p}.{kind}"] for p in ("query", "key", "value")]
        )
    return block
