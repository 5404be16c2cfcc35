"""Fast R-CNN at inference: convolutions once for each frame, then the head on each proposal."""

import functools
import logging
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from models.errors import InputError
from models.hardware import usable_cores
from models.network import Network
from models.network.head import pooled_regions
from models.network.proposer import Proposals, cell_grid, select

log = logging.getLogger(__name__)

RUNTIMES = ("auto", "openvino", "torch")
MOST_PROPOSALS = 100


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
    """Runs a network, which it takes over, in the fastest way that the device has."""

    def __init__(
        self, network: Network, device: torch.device, runtime: str = "auto", threads: int = 0
    ) -> None:
        if runtime not in RUNTIMES:
            raise InputError(f"unknown runtime {runtime!r}; choose from {', '.join(RUNTIMES)}")
        if runtime == "openvino" and device.type != "cpu":
            raise InputError(f"the openvino runtime needs the cpu device, not {device}")
        self.network, self.device, self.runtime = (
            network.eval().requires_grad_(False),
            device,
            "torch",
        )
        if device.type == "cpu" and runtime != "torch":
            self._try_openvino(threads or usable_cores(), required=runtime == "openvino")
        dtype = torch.half if device.type == "cuda" else torch.float
        network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._cells = functools.lru_cache(32)(functools.partial(cell_grid, device=device))

    @torch.inference_mode()
    def __call__(self, frames: Sequence[Frame]) -> list[Found]:
        """Run frames of one padded shape as a batch. Results are fp32 and on the CPU."""
        pixels = torch.stack([frame.pixels for frame in frames]).to(self.device)
        dense, *maps = self.network.trunk(pixels)
        cells = self._cells(*pixels.shape[1:3])
        proposals = [
            select(outputs, cells, frame.size_wh, MOST_PROPOSALS)
            if frame.proposals is None
            else Proposals.unscored(frame.proposals.to(self.device))
            for frame, outputs in zip(frames, dense, strict=True)
        ]
        counts = [len(each.boxes) for each in proposals]
        boxes, logits = (field.cpu().split(counts) for field in self.network.head(maps, proposals))

        found = []
        for i, (frame, own) in enumerate(zip(frames, proposals, strict=True)):
            pooled = None
            if frame.keep_pooled:
                alone = [each[i : i + 1] for each in maps]
                pooled = self.network.head.pool(alone, [pooled_regions(own.boxes)]).float().cpu()
            before = Proposals(own.boxes.cpu(), own.logits.cpu())
            found.append(Found(before, Proposals(boxes[i], logits[i]), pooled))
        return found

    def _try_openvino(self, threads: int, required: bool) -> None:
        try:
            from models.runtime import accelerate

            accelerate(self.network, threads)
            self.runtime = "openvino"
        except (ImportError, RuntimeError) as error:
            if required:
                raise InputError(f"OpenVINO is unavailable: {error}") from error
            log.warning("OpenVINO is unavailable (%s); plain PyTorch serves, more slowly.", error)
