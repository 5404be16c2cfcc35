"""A run in progress: all that it needs to go on after an interruption."""

import copy
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor, nn

from models.checkpoint import Arrays, Checkpoint
from models.errors import CheckpointError
from models.files import replacing
from models.network import Network
from models.training.history import Row
from models.training.optimizer import make_optimizers
from models.training.options import TrainingOptions

AVERAGE_DECAY = 0.998


@dataclass
class Progress:
    steps: int = 0
    crops: int = 0
    seconds: float = 0.0
    history: list[Row] = field(default_factory=list)

    @property
    def scores(self) -> list[Row]:
        return [row for row in self.history if "AP" in row]

    @property
    def best(self) -> Row | None:
        """The best scoring after the start, and the latest of equals."""
        trained = (row for row in reversed(self.scores) if row["step"])
        return max(trained, key=lambda row: row["AP"], default=None)

    def record(self, figures: Row, spent: float) -> None:
        if not self.history or self.history[-1]["step"] != self.steps:
            self.history.append({"step": self.steps, "crops": self.crops, "spent": spent})
        self.history[-1] |= figures


class Run:
    """The weights being trained, their momenta, their running average, and its best so far.

    The average may retain a share of the first weights, and then forgets less of what those knew
    (Wortsman et al. 2022).
    """

    def __init__(
        self,
        network: Network,
        ranges: Arrays,
        options: TrainingOptions,
        data_digest: str,
        device: torch.device,
    ) -> None:
        self._ranges, self._recipe, self._data_digest = ranges, options.recipe, data_digest
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average, self._best, self._first = (copy.deepcopy(self.network) for _ in range(3))
        self._floats = _floats(self.average), _floats(self.network), _floats(self._first)
        self._retain = options.retain or 0.0
        self.optimizers = make_optimizers(self.network, options.peak_rate)
        self.progress = Progress()

    @torch.no_grad()
    def update_average(self) -> None:
        decay = min(AVERAGE_DECAY, self.progress.steps / (self.progress.steps + 9))
        average, trained, first = self._floats
        torch._foreach_lerp_(average, torch._foreach_lerp(trained, first, self._retain), 1 - decay)

    def record_scores(self, scores: Row, spent: float) -> None:
        self.progress.record(scores, spent)
        if self.progress.best is self.progress.history[-1]:
            self._best.load_state_dict(self.average.state_dict())

    @property
    def kept(self) -> Network:
        """The average that scored best, or the latest if none has been scored."""
        return self._best if self.progress.best else self.average

    def latest(self) -> Checkpoint:
        return Checkpoint(self.average.spec, self.average.weights()).as_stored()

    def checkpoint(self) -> Checkpoint:
        spec = self.kept.spec
        kept = self.progress.best or {"crops": self.progress.crops, "threshold": spec.threshold}
        crops_seen = spec.crops_seen + int(kept["crops"])
        spec = replace(spec, crops_seen=crops_seen, threshold=kept["threshold"])
        return Checkpoint(spec, self.kept.weights(), self._ranges)

    def save(self, path: Path) -> None:
        tensors = self._networks().state_dict()
        for i, optimizer in enumerate(self.optimizers):
            for slot, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer.{i}.{slot}.{name}": each for name, each in state.items()}
        tensors = {name: each.cpu().contiguous() for name, each in tensors.items()}
        about = {
            "progress": asdict(self.progress),
            "recipe": self._recipe,
            "data": self._data_digest,
        }
        with replacing(path) as scratch:
            scratch.write_bytes(save(tensors, {"run": json.dumps(about)}))

    def restore(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as file:
                about = json.loads(file.metadata()["run"])
            if changed := [k for k, v in about["recipe"].items() if self._recipe[k] != v]:
                was = ", ".join(f"--{name} {about['recipe'][name]}" for name in changed)
                raise ValueError(f"give the same command as before, which had {was}")
            if about["data"] != self._data_digest:
                raise ValueError("it had other photos, labels, classes or validation")
            # Read, not mapped: Windows cannot replace a mapped file, as the next save must.
            self.progress, tensors = Progress(**about["progress"]), load(path.read_bytes())
            networks = self._networks()
            networks.load_state_dict({name: tensors.pop(name) for name in networks.state_dict()})
            states = [optimizer.state_dict() for optimizer in self.optimizers]
            weights = [
                [each for group in optimizer.param_groups for each in group["params"]]
                for optimizer in self.optimizers
            ]
            for key, value in tensors.items():
                _, i, slot, name = key.split(".")
                weight = weights[int(i)][int(slot)]
                # Fused AdamW walks raw memory, so a moment must be laid out like its weight.
                laid_out = torch.empty_like(weight).copy_(value) if value.ndim else value
                states[int(i)]["state"].setdefault(int(slot), {})[name] = laid_out
        except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise CheckpointError(
                f"{path} is damaged or belongs to another run: {str(error)[:300]}"
            ) from error
        for optimizer, state in zip(self.optimizers, states, strict=True):
            optimizer.load_state_dict(state)

    def _networks(self) -> nn.Module:
        trained = {"network": self.network, "average": self.average, "best": self._best}
        return nn.ModuleDict(trained | {"first": self._first})


def _floats(module: nn.Module) -> list[Tensor]:
    return [each for each in (*module.parameters(), *module.buffers()) if each.is_floating_point()]
