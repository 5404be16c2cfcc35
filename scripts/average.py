"""`python -m scripts.average MODEL... --out FILE`: the mean of checkpoints along one run.

On few photos it overfits less than the last of them does (Izmailov et al. 2018). The result keeps
the last one's threshold, count of crops and int8 ranges.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import torch

from models.checkpoint import Checkpoint


def main(models: Sequence[str], out: Path) -> None:
    checkpoints = [Checkpoint.load(model) for model in models]
    if len({each.network.config for each in checkpoints}) > 1:
        raise SystemExit("these checkpoints differ in configuration, so they are not of one run")
    states = [each.network.state_dict() for each in checkpoints]
    for name, last in states[-1].items():
        if last.is_floating_point():
            last.copy_(torch.stack([state[name] for state in states]).mean(0))
    checkpoints[-1].save(out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="earliest first")
    parser.add_argument("--out", type=Path, required=True)
    main(**vars(parser.parse_args()))
