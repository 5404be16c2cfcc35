"""`python -m scripts.add_context MODEL --out FILE`: add the context block, which starts at zero."""

import argparse
from dataclasses import replace
from pathlib import Path

from models.checkpoint import Checkpoint
from models.network import Network
from models.spec import NetworkConfig


def with_context(checkpoint: Checkpoint) -> Checkpoint:
    if checkpoint.spec.config.context:
        raise SystemExit("this checkpoint has a context block")
    config = replace(checkpoint.spec.config, context=NetworkConfig().context)
    network = Network(replace(checkpoint.spec, config=config))
    network.load_weights(checkpoint.weights)
    return Checkpoint(network.spec, network.weights())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    with_context(Checkpoint.load(options.model)).save(options.out)
