"""The stages of the network: backbone, feature pyramid, proposer and SPP head."""

from typing import NamedTuple

from torch import Tensor, nn
from torchvision.ops import box_area

from models.config import NetworkConfig
from models.network.backbone import GivenMaps, MobileNet
from models.network.head import SppHead
from models.network.proposer import DenseProposer, Proposals, Quota, select
from models.network.pyramid import FeaturePyramid
from models.network.queries import Queries

# Beside DETR, the dense network only adds boxes with a mean side under this, where DETR is weak.
SMALL_SIDE = 64
QUERY_SHARE = 0.7


class Trunk(nn.Module):
    """The trained convolutions, which run once for an image. Its sides must be multiples of 32."""

    def __init__(self, config: NetworkConfig, pretrained: bool) -> None:
        super().__init__()
        self.backbone = GivenMaps() if config.uses_detr else MobileNet(config.backbone, pretrained)
        self.pyramid = FeaturePyramid(self.backbone.widths, config.channels)
        self.proposer = DenseProposer(config.channels)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """Turn uint8 pixels or DETR's maps into the proposer's outputs, then the three maps.

        Pixels and maps are (N, H, W, C), as OpenVINO holds them and our RoI kernel reads them.
        """
        maps = self.pyramid(self.backbone(*inputs))
        return self.proposer(maps), *(each.permute(0, 2, 3, 1) for each in maps)


class OverDetr(nn.Module):
    """A trunk on DETR's maps: from pixels to the trunk's outputs, and then DETR's queries."""

    def __init__(self, detr: nn.Module, trunk: nn.Module) -> None:
        super().__init__()
        self.detr, self.trunk = detr, trunk

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        queries, *maps = self.detr(pixels)
        return *self.trunk(*maps), queries


class Seen(NamedTuple):
    """What the convolutions made of a batch: dense outputs, (N, C, H, W) maps, DETR's queries."""

    dense: Tensor
    maps: list[Tensor]
    queries: list[Queries]

    def propose(
        self, image: int, cells: Tensor, size_wh: tuple[int, int], quota: Quota
    ) -> Proposals:
        own = select(self.dense[image], cells, size_wh, quota)
        if not self.queries:
            return own
        boxes, logits, _ = (field[: int(QUERY_SHARE * quota.most)] for field in self.queries[image])
        small = (box_area(own.boxes) < SMALL_SIDE**2).nonzero()[: quota.most - len(boxes), 0]
        added = Proposals(own.boxes[small], own.logits[small])
        return Proposals.joined([Proposals(boxes, logits), added])


class Network(nn.Module):
    """Fast R-CNN: a trunk for each image, and a head for each proposal."""

    def __init__(self, config: NetworkConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.trunk: nn.Module = Trunk(config, pretrained)
        self.head = SppHead(config)

    def look(self, pixels: Tensor, detr: nn.Module | None = None) -> Seen:
        """Run the convolutions on (N, H, W, 3) pixels, which for DETR must hold no padding.

        Training passes `detr` each time, so that it is never copied, averaged or saved.
        """
        dense, *maps = (self.trunk if detr is None else OverDetr(detr, self.trunk))(pixels)
        size_wh = pixels.shape[2], pixels.shape[1]
        queries = [Queries.read(q, size_wh) for q in maps.pop()] if self.config.uses_detr else []
        return Seen(dense, [each.permute(0, 3, 1, 2) for each in maps], queries)
