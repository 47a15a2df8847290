"""The vision transformer and its heatmap decoder."""

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from cephalo.anatomy import SYMBOLS

PATCH = 16
STRIDE = 4
GRID = 24
WIDTH = 384
BACKBONE = "facebook/dinov2-small"


def _stage(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    # Strided kernels are even, which keeps the output cells centred on the input.
    kernel = 4 if stride == 2 else 3
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False),
        nn.GroupNorm(8, outputs),
        nn.ReLU(),
    )


def _double(maps: Tensor) -> Tensor:
    return functional.interpolate(maps, scale_factor=2.0, mode="bilinear")


class HeatmapViT(nn.Module):
    """Grey images, any multiple of 16 pixels square, to 29 maps of logits at a quarter the size."""

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.vit = VisionTransformer(
            img_size=GRID * PATCH,
            patch_size=PATCH,
            in_chans=1,
            num_classes=0,
            embed_dim=WIDTH,
            depth=depth,
            num_heads=6,
            init_values=1e-5,
            no_embed_class=True,
        )
        self.project = nn.Conv2d(WIDTH, 128, 1)
        self.middle = _stage(128, 96)
        self.stem = nn.Sequential(_stage(1, 16, 2), _stage(16, 32, 2))
        self.fine = _stage(96 + 32, 64)
        self.head = nn.Conv2d(64, len(SYMBOLS), 1)

    def forward(self, images: Tensor) -> Tensor:
        vit = self.vit
        patches = vit.patch_embed.proj(images)
        batch, _, height, width = patches.shape
        # timm's own resampling of the positions is antialiased, which ONNX cannot express.
        positions = vit.pos_embed.transpose(1, 2).reshape(1, WIDTH, GRID, GRID)
        patches = patches + functional.interpolate(positions, (height, width), mode="bilinear")
        tokens = torch.cat(
            [vit.cls_token.expand(batch, -1, -1), patches.flatten(2).transpose(1, 2)], dim=1
        )
        tokens = vit.norm(vit.blocks(tokens))[:, 1:]
        maps = self.project(tokens.transpose(1, 2).reshape(batch, WIDTH, height, width))
        maps = _double(self.middle(_double(maps)))
        logits: Tensor = self.head(self.fine(torch.cat([maps, self.stem(images)], dim=1)))
        return logits
