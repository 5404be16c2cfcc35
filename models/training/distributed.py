"""The processes that `torchrun` starts: each takes a share of every batch, and the first writes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

# The others wait this long at most while the first process validates.
PATIENCE = timedelta(hours=2)


@dataclass(frozen=True)
class Group:
    """This process's place among `size` of them, of which `local_size` share its machine."""

    device: torch.device
    rank: int = 0
    size: int = 1
    local_size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def wait(self) -> None:
        self.total(0)

    def agree(self, value: float) -> float:
        """Return the leader's value, such as its clock."""
        return self.total(value if self.leads else 0)

    def total(self, value: float) -> float:
        if self.size == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared)
        return shared.item()


@contextmanager
def process_group(device: torch.device) -> Iterator[Group]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Group(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        local_size = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        yield Group(device, distributed.get_rank(), distributed.get_world_size(), local_size)
    finally:
        distributed.destroy_process_group()
