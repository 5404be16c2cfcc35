"""Fast R-CNN at inference: convolutions once for each frame, then the head on each proposal."""

import functools
import logging
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import torch
from torch import Tensor

from models.checkpoint import Checkpoint
from models.errors import InputError
from models.hardware import usable_cores
from models.network import OverDetr
from models.network.detr import Detr
from models.network.head import pooled_regions
from models.network.proposer import Proposals, Quota, cell_grid

log = logging.getLogger(__name__)

RUNTIMES = ("auto", "openvino", "torch")
# A least logit of -3.5 would double the head's work for 0.1 AP.
QUOTA = Quota(most=100, least_logit=-2.5)


class Frame(NamedTuple):
    """Padded (H, W, 3) uint8 pixels, the size of what is not padding, and any caller's boxes."""

    pixels: Tensor
    size_wh: tuple[int, int]
    proposals: Tensor | None = None
    keep_pooled: bool = False


class Found(NamedTuple):
    """A frame's proposals before and after the head and, on request, what the head pooled."""

    proposals: Proposals
    refined: Proposals
    pooled: Tensor | None


class Engine:
    """Runs a checkpoint's network, which it takes over, in the fastest way that the device has."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: torch.device,
        runtime: str = "auto",
        threads: int = 0,
        detr: Path | None = None,
    ) -> None:
        if runtime not in RUNTIMES:
            raise InputError(f"unknown runtime {runtime!r}; choose from {', '.join(RUNTIMES)}")
        if runtime == "openvino" and device.type != "cpu":
            raise InputError(f"the openvino runtime needs the cpu device, not {device}")
        network = checkpoint.network.eval().requires_grad_(False)
        self.network, self.device = network, device
        tuned = None if runtime == "torch" else find_openvino(device, runtime == "openvino")
        self.runtime = "openvino" if tuned else "torch"
        frozen = Detr(detr) if network.config.uses_detr else None
        if tuned:
            tuned.accelerate(network, frozen, checkpoint.ranges, threads or usable_cores())
        elif frozen:
            network.trunk = OverDetr(frozen, network.trunk)
        dtype = torch.half if device.type == "cuda" else torch.float
        network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._cells = functools.lru_cache(32)(functools.partial(cell_grid, device=device))

    @torch.inference_mode()
    def __call__(self, frames: Sequence[Frame]) -> list[Found]:
        """Run frames of one padded shape as a batch. Results are fp32 and on the CPU."""
        pixels = torch.stack([frame.pixels for frame in frames]).to(self.device)
        seen = self.network.look(pixels)
        cells = self._cells(*pixels.shape[1:3])
        proposals = [
            seen.propose(i, cells, frame.size_wh, QUOTA)
            if frame.proposals is None
            else Proposals.unscored(frame.proposals.to(self.device))
            for i, frame in enumerate(frames)
        ]
        refined = self.network.head(seen.maps, proposals, seen.queries)
        counts = [len(each.boxes) for each in proposals]
        boxes, logits = (field.cpu().split(counts) for field in refined)

        found = []
        for i, (frame, own) in enumerate(zip(frames, proposals, strict=True)):
            pooled = None
            if frame.keep_pooled:
                alone = [each[i : i + 1] for each in seen.maps]
                pooled = self.network.head.pool(alone, [pooled_regions(own.boxes)]).float().cpu()
            before = Proposals(own.boxes.cpu(), own.logits.cpu())
            found.append(Found(before, Proposals(boxes[i], logits[i]), pooled))
        return found


def find_openvino(device: torch.device, required: bool = False) -> ModuleType | None:
    """Return `models.runtime` if it can serve this device."""
    if device.type != "cpu":
        return None
    try:
        return import_module("models.runtime")
    except ImportError as error:
        if required:
            raise InputError(f"OpenVINO is unavailable: {error}") from error
        log.warning("OpenVINO is unavailable (%s); plain PyTorch serves, more slowly.", error)
        return None
