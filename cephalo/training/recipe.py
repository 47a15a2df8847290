"""What a training run does, as numbers. The defaults made the shipped weights."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    steps: int = 3400
    batch: int = 4
    depth: int = 8
    seed: int = 0
    search_size: int = 256
    size: int = 384
    small_share: float = 0.5
    """The share of steps, at the start, that run at ``search_size`` for speed."""
    backbone_rate: float = 1.5e-4
    block_decay: float = 0.85
    decoder_rate: float = 2e-3
    weight_decay: float = 0.05
    target_sigma: float = 1.0
    """In heatmap cells."""
    pretrained: bool = True

    def view(self, step: int) -> tuple[int, bool, bool]:
        """A step's image size, whether its crops are wide, and whether it is past the start."""
        wide, late = step % 5 == 4, step >= self.small_share * self.steps
        return self.size if late and not wide else self.search_size, wide, late

    def rate_factor(self, step: int) -> float:
        """A short warm-up, then level, then a linear decay over the second half."""
        return min((step + 1) / (0.02 * self.steps), 1.0, 2 * (1 - step / self.steps))
