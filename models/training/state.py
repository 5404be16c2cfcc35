"""A run in progress: all that it needs to go on after an interruption."""

import copy
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from models.checkpoint import Arrays, Checkpoint
from models.errors import CheckpointError
from models.files import replacing
from models.network import Network
from models.training.optimizer import make_optimizers
from models.training.options import TrainingOptions

AVERAGE_DECAY = 0.998


@dataclass
class Progress:
    steps: int = 0
    crops: int = 0
    seconds: float = 0.0


class Run:
    """The weights being trained, their running average (which is what gets saved) and momenta."""

    def __init__(
        self, network: Network, ranges: Arrays, options: TrainingOptions, device: torch.device
    ) -> None:
        self._ranges, self._recipe = ranges, options.recipe
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network)
        self.optimizers = make_optimizers(self.network, options.peak_rate)
        self.progress = Progress()

    @torch.no_grad()
    def update_average(self) -> None:
        decay = min(AVERAGE_DECAY, self.progress.steps / (self.progress.steps + 9))
        for mean, now in zip(_tensors(self.average), _tensors(self.network), strict=True):
            if mean.is_floating_point():
                mean.lerp_(now, 1 - decay)

    def checkpoint(self) -> Checkpoint:
        spec = self.average.spec
        spec = replace(spec, crops_seen=spec.crops_seen + self.progress.crops)
        return Checkpoint(spec, self.average.weights(), self._ranges)

    def save(self, path: Path) -> None:
        tensors = self._networks().state_dict()
        for i, optimizer in enumerate(self.optimizers):
            for slot, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer.{i}.{slot}.{name}": each for name, each in state.items()}
        tensors = {name: each.cpu().contiguous() for name, each in tensors.items()}
        about = {"progress": asdict(self.progress), "recipe": self._recipe}
        with replacing(path) as scratch:
            scratch.write_bytes(save(tensors, {"run": json.dumps(about)}))

    def restore(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                about = json.loads(file.metadata()["run"])
            if changed := [k for k, v in about["recipe"].items() if self._recipe[k] != v]:
                was = ", ".join(f"--{name} {about['recipe'][name]}" for name in changed)
                raise ValueError(f"give the same command as before, which had {was}")
            self.progress, tensors = Progress(**about["progress"]), load_file(path)
            networks = self._networks()
            networks.load_state_dict({name: tensors.pop(name) for name in networks.state_dict()})
            states = [optimizer.state_dict() for optimizer in self.optimizers]
            for key, value in tensors.items():
                _, i, slot, name = key.split(".")
                weight = self.optimizers[int(i)].param_groups[int(slot)]["params"][0]
                # Fused AdamW walks raw memory, so a moment must be laid out like its weight.
                laid_out = torch.empty_like(weight).copy_(value) if value.ndim else value
                states[int(i)]["state"].setdefault(int(slot), {})[name] = laid_out
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise CheckpointError(
                f"{path} is damaged or belongs to a run with other options: {str(error)[:300]}"
            ) from error
        for optimizer, state in zip(self.optimizers, states, strict=True):
            optimizer.load_state_dict(state)

    def _networks(self) -> nn.Module:
        return nn.ModuleDict({"network": self.network, "average": self.average})


def _tensors(module: nn.Module) -> list[Tensor]:
    return [*module.parameters(), *module.buffers()]
