"""Take steps of training, in mixed precision and among processes where the hardware allows."""

import math

import torch
from torch import Tensor

from cephalo.core.errors import CephaloError
from cephalo.training import objective
from cephalo.training.checkpoint import Checkpoint
from cephalo.training.extra import LAST
from cephalo.training.hardware import Hardware

_CPU_IMAGES = 4
"""A CPU takes a batch in parts of this many: no slower, and a ViT-B's fits in memory."""


class Learner:
    """Holds a run's network and optimiser on their device."""

    def __init__(self, state: Checkpoint, hardware: Hardware) -> None:
        self._state, self._hardware = state, hardware
        if not hardware.on_gpu and hardware.precision == torch.bfloat16:
            state.network.use_plain_attention()
        self._network = hardware.shared(state.network.to(hardware.device))
        self.optimiser = objective.build_optimiser(state.network, state.recipe)
        narrow = hardware.precision == torch.float16
        self.scaler = torch.GradScaler(hardware.device.type, enabled=narrow)
        try:
            if state.step:
                self.optimiser.load_state_dict(state.optimiser)
            if state.scaler:
                self.scaler.load_state_dict(state.scaler)
        except (KeyError, ValueError) as error:
            raise CephaloError(
                "bad-checkpoint",
                f"The run's {LAST} holds no optimiser to go on with; give it to --from instead.",
            ) from error

    def learn(self, *batch: Tensor) -> float:
        """Take one step of the optimiser, and return the loss."""
        recipe, hardware, count = self._state.recipe, self._hardware, len(batch[0])
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * recipe.rate_factor(self._state.step)
        self.optimiser.zero_grad()
        total = torch.zeros((), device=hardware.device)
        most = count if hardware.on_gpu else _CPU_IMAGES
        parts = (tensor.to(hardware.device).split(most) for tensor in batch)
        for images, points, known in zip(*parts, strict=True):
            with hardware.autocast():
                maps = self._network(images)
            loss = objective.loss(recipe, maps.float(), points, known) * (len(images) / count)
            torch.autograd.backward(self.scaler.scale(loss))
            total += loss.detach()
        if not math.isfinite(mean := hardware.mean(total)):
            raise CephaloError(
                "diverged", "The loss is no longer a number; start a new run with a lower --rate."
            )
        if not recipe.paper:
            self.scaler.unscale_(self.optimiser)
            torch.nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return mean
