"""A trained network as one safetensors file: fp16 weights, and everything else in its metadata."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from models.config import CLASSES, NetworkConfig
from models.errors import CheckpointError
from models.files import replacing
from models.network import Network
from models.quantize import Ranges

FORMAT_VERSION = 2
RANGE = "range."
PRESETS = {
    name: Path(__file__).parent / f"weights/{name}.safetensors" for name in ("small", "large")
}


@dataclass(frozen=True)
class Checkpoint:
    network: Network
    threshold: float = 0.5
    crops_seen: int = 0
    ranges: Ranges = field(default_factory=dict)

    @classmethod
    def load(cls, model: str | Path) -> "Checkpoint":
        """Open a preset by its name, or a checkpoint by its path."""
        path = locate(model)
        try:
            with safe_open(path, "pt") as file:
                about = json.loads((file.metadata() or {})["streetpool"])
            weights = load_file(path)
            if about["format_version"] not in range(1, FORMAT_VERSION + 1):
                raise CheckpointError(
                    f"{path} has format version {about['format_version']}, and this release reads "
                    f"up to version {FORMAT_VERSION}: upgrade streetpool"
                )
            if not all(each.isfinite().all() for each in weights.values()):
                raise CheckpointError(f"{path} is damaged: some weights are not finite")
            if about["format_version"] == 1:
                _name_resnet_ranges(weights)
            names = [name for name in weights if name.startswith(RANGE)]
            ranges = {name.removeprefix(RANGE): weights.pop(name).float() for name in names}
            if not all(each.ndim == 2 == len(each) and each.numel() for each in ranges.values()):
                raise ValueError("a range has the wrong shape")
            config = about["config"] | {"levels": tuple(about["config"]["levels"])}
            network = Network(NetworkConfig(**config))
            network.load_state_dict(weights)
            if not 0 <= about["threshold"] <= 1 or tuple(about["classes"]) != CLASSES:
                raise ValueError("its threshold or its classes are wrong")
            return cls(network, float(about["threshold"]), int(about["crops_seen"]), ranges)
        except CheckpointError:
            raise
        except (SafetensorError, OSError, KeyError, TypeError, ValueError, RuntimeError) as error:
            reason = f"it has no {error} entry" if isinstance(error, KeyError) else str(error)[:300]
            raise CheckpointError(
                f"{path} is damaged or is not a streetpool checkpoint: {reason}"
            ) from error

    def save(self, path: Path) -> None:
        about = {
            "format_version": FORMAT_VERSION,
            "config": asdict(self.network.config),
            "classes": CLASSES,
            "threshold": self.threshold,
            "crops_seen": self.crops_seen,
        }
        ranges = {RANGE + name: each for name, each in self.ranges.items()}
        weights = {
            name: value.to("cpu", torch.half if value.is_floating_point() else None).contiguous()
            for name, value in (self.network.state_dict() | ranges).items()
        }
        with replacing(path) as scratch:
            scratch.write_bytes(save(weights, {"streetpool": json.dumps(about)}))


def _name_resnet_ranges(weights: dict[str, torch.Tensor]) -> None:
    """Version 1 kept one range, if any: a row of the peaks of the ReLUs in DETR's ResNet."""
    if "ranges" in weights:
        blocks = [f"layer{i}.{j}" for i, count in enumerate((3, 4, 6, 3), 1) for j in range(count)]
        relus = ["act1", *(f"{block}.act{k}" for block in blocks for k in (1, 2, 3))]
        for relu, peak in zip(relus, weights.pop("ranges").tolist(), strict=True):
            weights[f"{RANGE}stock.model.backbone.model.{relu}"] = torch.tensor([[0], [peak]])


def locate(model: str | Path) -> Path:
    path = PRESETS.get(str(model), Path(model))
    if not path.is_file():
        raise CheckpointError(
            f"no model {str(model)!r}: give a preset ({', '.join(PRESETS)}) or a checkpoint's path"
        )
    return path
