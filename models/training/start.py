"""The network that a run starts from."""

from dataclasses import replace

from models.checkpoint import Checkpoint
from models.datasets import Dataset
from models.datasets.fingerprints import fingerprints
from models.network import Network
from models.network.classes import with_classes
from models.spec import ModelSpec, NetworkConfig
from models.training.options import TrainingOptions


def first_network(start: Checkpoint | None, data: Dataset, options: TrainingOptions) -> Network:
    """Return `start` or a new network, with the data's classes. Other levels start a new head."""
    start = start and with_classes(start, data.classes)
    trunk, width = options.backbone or NetworkConfig.trunk, options.channels
    fresh = NetworkConfig(trunk, channels=width or NetworkConfig.channels)
    spec = start.spec if start else ModelSpec(fresh, data.classes)
    old = spec.config
    config = replace(
        old, pooling=options.pooling or old.pooling, levels=options.levels or old.levels
    )
    seen = fingerprints(data.photos, spec.training.get("fingerprints", ""))
    spec = replace(spec, config=config, training=spec.training | {"fingerprints": seen})
    network = Network(spec, start is None, options.detr)
    if options.freeze_trunk:
        network.trunk.requires_grad_(False)
    if start:
        keeps_head = config.levels == old.levels
        network.load_weights(
            {k: v for k, v in start.weights.items() if keeps_head or not k.startswith("head.")}
        )
    return network
