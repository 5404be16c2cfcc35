"""`python -m scripts.average MODEL... --out FILE`: the mean of checkpoints along one run.

On few photos it overfits less than the last of them does (Izmailov et al. 2018). The result keeps
the last one's threshold, count of crops and int8 ranges.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from models.checkpoint import Checkpoint
from models.export import with_export


def main(models: Sequence[str], out: Path) -> None:
    checkpoints = [Checkpoint.load(model) for model in models]
    if len({(each.spec.config, each.spec.classes) for each in checkpoints}) > 1:
        raise SystemExit("these checkpoints differ in configuration, so they are not of one run")
    weights = {
        name: np.mean([each.weights[name] for each in checkpoints], 0, float).astype(last.dtype)
        for name, last in checkpoints[-1].weights.items()
    }
    with_export(replace(checkpoints[-1], weights=weights)).save(out)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", help="earliest first")
    parser.add_argument("--out", type=Path, required=True)
    main(**vars(parser.parse_args()))
