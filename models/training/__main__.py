"""`python -m models.training`: `streetpool train` without the service's dependencies."""

import logging
import sys
from collections.abc import Sequence

from models.errors import InputError
from models.training.options import parse


def main(arguments: Sequence[str], program: str = "python -m models.training") -> None:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("models").setLevel(logging.INFO)
    try:
        options = parse(arguments, program)
        from models.training.loop import train

        train(options)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
