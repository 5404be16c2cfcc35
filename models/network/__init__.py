"""The stages of the network: backbone, feature pyramid, proposer and SPP head."""

from torch import Tensor, nn

from models.config import NetworkConfig
from models.network.backbone import MobileNet
from models.network.head import SppHead
from models.network.proposer import DenseProposer
from models.network.pyramid import FeaturePyramid


class Trunk(nn.Module):
    """All the convolutions, which run once for an image. Its sides must be multiples of 32."""

    def __init__(self, config: NetworkConfig, pretrained: bool) -> None:
        super().__init__()
        self.backbone = MobileNet(config.backbone, pretrained)
        self.pyramid = FeaturePyramid(self.backbone.widths, config.channels)
        self.proposer = DenseProposer(config.channels)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Turn (N, H, W, 3) uint8 pixels into the proposer's outputs, then the three maps."""
        maps = self.pyramid(self.backbone(pixels))
        return self.proposer(maps), *maps


class Network(nn.Module):
    """Fast R-CNN: a trunk for each image, and a head for each proposal."""

    def __init__(self, config: NetworkConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        self.trunk: nn.Module = Trunk(config, pretrained)
        self.head = SppHead(config)
