"""Define the vision transformer and its two heatmap decoders, Cephalo's and the paper's."""

import torch
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from cephalo.core.anatomy import SYMBOLS
from cephalo.training.recipe import BACKBONES, PATCH, Recipe


def build_network(recipe: Recipe) -> "Network":
    """Build a recipe's network, with random weights."""
    return PaperViT(recipe) if recipe.paper else HeatmapViT(recipe)


class Network(nn.Module):
    """Takes square images, any multiple of 16 pixels wide, to 29 maps of a quarter the size."""

    def __init__(self, recipe: Recipe, channels: int, grid: int) -> None:
        super().__init__()
        backbone = BACKBONES[recipe.backbone]
        self.grid = grid
        self.vit = VisionTransformer(
            img_size=grid * PATCH,
            patch_size=PATCH,
            in_chans=channels,
            num_classes=0,
            embed_dim=backbone.width,
            depth=recipe.depth,
            num_heads=backbone.heads,
            init_values=1e-5 if backbone.layer_scale else None,
            no_embed_class=True,
        )

    def use_plain_attention(self) -> None:
        """Turn off torch's fused attention, which on a CPU takes twice as long in bfloat16."""
        for block in self.vit.blocks:
            block.attn.fused_attn = False

    def features(self, images: Tensor) -> Tensor:
        """Give the patch tokens as a map, without the class token."""
        vit = self.vit
        patches = vit.patch_embed.proj(images)
        batch, channels, height, width = patches.shape
        # timm's own resampling of the positions is antialiased, which ONNX cannot express.
        positions = vit.pos_embed.transpose(1, 2).reshape(1, channels, self.grid, self.grid)
        patches = patches + functional.interpolate(positions, (height, width), mode="bilinear")
        tokens = torch.cat(
            [vit.cls_token.expand(batch, -1, -1), patches.flatten(2).transpose(1, 2)], dim=1
        )
        patch_tokens: Tensor = vit.norm(vit.blocks(tokens))[:, 1:]
        return patch_tokens.transpose(1, 2).reshape(batch, channels, height, width)


class HeatmapViT(Network):
    """Takes grey images to logits. A convolutional stem gives the last stage the image's detail."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, channels=1, grid=24)
        self.project = nn.Conv2d(self.vit.embed_dim, 128, 1)
        self.middle = _stage(128, 96)
        self.stem = nn.Sequential(_stage(1, 16, 2), _stage(16, 32, 2))
        self.fine = _stage(96 + 32, 64)
        self.head = nn.Conv2d(64, len(SYMBOLS), 1)

    def forward(self, images: Tensor) -> Tensor:
        maps = _double(self.middle(_double(self.project(self.features(images)))))
        logits: Tensor = self.head(self.fine(torch.cat([maps, self.stem(images)], dim=1)))
        return logits


class PaperViT(Network):
    """Takes three channels to heatmaps that are 1 high, as the paper's CephViT does."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe, channels=3, grid=recipe.size // PATCH)
        self.project = nn.Conv2d(self.vit.embed_dim, 256, 1)
        self.stages = nn.ModuleList(nn.Conv2d(256, 256, 3, padding=1) for _ in range(2))
        self.head = nn.Conv2d(256, len(SYMBOLS), 1)
        # The targets are nearly all zero. A head that starts there need not unlearn its noise.
        nn.init.normal_(self.head.weight, std=1e-3)
        nn.init.zeros_(self.head.get_parameter("bias"))

    def forward(self, images: Tensor) -> Tensor:
        maps = self.project(self.features(images))
        for stage in self.stages:
            maps = stage(_double(maps)).relu()
        heatmaps: Tensor = self.head(maps)
        return heatmaps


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
