"""The network in PyTorch: in fp16 and in batches on a GPU, and the reference on a CPU."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from models.backends.base import Frame, LoadedBackend, Pooled, Prediction
from models.backends.devices import choose_device
from models.boxes import Floats
from models.checkpoint import Checkpoint
from models.geometry import locate_regions
from models.network import Network
from models.network.proposer import Bounds, Proposals

GPU_BATCH = 8


class TorchBackend(LoadedBackend):
    runtime = "torch"

    def __init__(
        self, name: str, checkpoint: Checkpoint, device: str, threads: int, trunk_files: Path | None
    ) -> None:
        self._device = choose_device(device)
        self.name, self.spec, self.device = name, checkpoint.spec, str(self._device)
        if threads:
            torch.set_num_threads(threads)
        on_gpu = self._device.type == "cuda"
        self.max_batch = GPU_BATCH if on_gpu else 1
        self.network = Network.load(checkpoint, trunk_files).eval().requires_grad_(False)
        dtype = torch.half if on_gpu else torch.float
        self.network.to(self._device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def __call__(self, frames: Sequence[Frame]) -> list[Prediction]:
        network, device = self.network, self._device
        features = network(torch.from_numpy(np.stack([f.pixels for f in frames])).to(device))
        proposals = [
            network.propose(features, i, Bounds.of(frame.size_wh, frame.quota, device)).plus(
                torch.tensor(frame.boxes, device=device)
            )
            for i, frame in enumerate(frames)
        ]
        counts = [len(each.boxes) for each in proposals]
        images = torch.repeat_interleave(torch.tensor(counts)).to(device)
        pooled = network.head.pool(features.maps, torch.cat([p.boxes for p in proposals]), images)
        refined = network.refine(pooled, proposals, features.queries)

        parts = zip(frames, proposals, *(f.split(counts) for f in (*refined, pooled)), strict=True)
        return [
            Prediction(
                _array(boxes),
                _array(logits),
                _array(own.boxes),
                _array(own.logits),
                self._pooled(own, values, features.maps, i) if frame.keep_pooled else None,
            )
            for i, (frame, own, boxes, logits, values) in enumerate(parts)
        ]

    def _pooled(
        self, proposals: Proposals, values: Tensor, maps: Sequence[Tensor], frame: int
    ) -> Pooled:
        regions, choice = locate_regions(torch, proposals.boxes)
        bins = values[:, self.network.head.columns_by_bin()]
        own = [_array(each[frame].permute(1, 2, 0)) for each in maps]
        return Pooled(_array(regions), choice.cpu().numpy(), _array(bins), own)


def _array(tensor: Tensor) -> Floats:
    return tensor.float().cpu().numpy()
