"""`python -m models.training`: `streetpool train` without the service's dependencies."""

import logging
import os
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from models.errors import InputError
from models.extras import needing_torch
from models.training.options import TrainingOptions, add_arguments


def main(arguments: Sequence[str]) -> None:
    parser = ArgumentParser("python -m models.training", description="Train a detector.")
    add_arguments(parser)
    logging.basicConfig(format="%(message)s")
    leads = os.environ.get("RANK", "0") == "0"
    logging.getLogger("models").setLevel(logging.INFO if leads else logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options = TrainingOptions.of(vars(parser.parse_args(arguments)))
        with needing_torch("training"):
            from models.training.loop import train
        train(options)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main(sys.argv[1:])
