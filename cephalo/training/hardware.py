"""Find the device of a training process, and its place among those that ``torchrun`` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn

from cephalo.core.errors import CephaloError
from cephalo.core.threads import all_cores


@dataclass(frozen=True)
class Hardware:
    """Says where and in which precision one of a run's processes computes."""

    device: torch.device
    precision: torch.dtype = torch.float32
    """The forward pass has this precision. Weights, loss and optimiser stay in 32 bits."""
    rank: int = 0
    processes: int = 1

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def loaders(self) -> int:
        """Count the processes that augment ahead of a GPU

        A CPU gets none, as they would slow it.
        """
        share = all_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(8, max(share - 1, 0)) if self.on_gpu else 0

    def __str__(self) -> str:
        place = torch.cuda.get_device_name(self.device) if self.on_gpu else "the CPU (no GPU found)"
        several = f", {self.processes} processes" if self.processes > 1 else ""
        return f"{place} in {self.precision}{several}"

    def autocast(self) -> torch.autocast:
        """Give the context in which the forward pass has its precision."""
        mixed = self.precision != torch.float32
        return torch.autocast(self.device.type, self.precision if mixed else None, enabled=mixed)

    def shared(self, network: nn.Module) -> nn.Module:
        """Wrap the network so that its gradients are averaged over the processes."""
        return nn.parallel.DistributedDataParallel(network) if self.processes > 1 else network

    def mean(self, value: torch.Tensor) -> float:
        """Average a number over the processes."""
        if self.processes > 1:
            distributed.all_reduce(value)
        return value.item() / self.processes


@contextmanager
def find_hardware() -> Iterator[Hardware]:
    """Choose the device and the precision, and join the other processes until the run ends."""
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    device, precision = torch.device("cpu"), torch.float32
    if torch.cuda.is_available():
        if int(os.environ.get("LOCAL_WORLD_SIZE", 1)) > (count := torch.cuda.device_count()):
            raise CephaloError(
                "bad-setting", f"There are more processes than GPUs; give --nproc-per-node {count}."
            )
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        precision = torch.bfloat16 if native else torch.float16
    elif torch.cpu._is_avx512_bf16_supported():  # torch 2.9 has no public way to ask.
        precision = torch.bfloat16
    if processes > 1:
        nccl = device.type == "cuda" and distributed.is_nccl_available()
        distributed.init_process_group("nccl" if nccl else "gloo")
    try:
        yield Hardware(device, precision, rank, processes)
    except torch.OutOfMemoryError as error:
        raise CephaloError(
            "too-large", "The batch does not fit in the GPU's memory; give a smaller --batch."
        ) from error
    finally:
        if processes > 1:
            distributed.destroy_process_group()
