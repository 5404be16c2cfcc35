"""The `streetpool` command.

Each subcommand is a module with `add_arguments(parser)` and `run(options)`, and its docstring is
its help. What is slow to import is imported in `run`, so that `--help` answers at once.
"""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib.metadata import version
from typing import NoReturn

from app.cli import blur, count, detect, evaluate, export, serve, train
from app.logs import escaped
from models.errors import InputError

COMMANDS = {
    "serve": serve,
    "detect": detect,
    "count": count,
    "blur": blur,
    "train": train,
    "evaluate": evaluate,
    "export": export,
}


class Terminated(KeyboardInterrupt):
    """SIGTERM, which keeps finished work as Ctrl-C does."""


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    previous = signal.signal(signal.SIGTERM, _terminate)
    try:
        COMMANDS[vars(options).pop("command")].run(options)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (InputError, OSError) as error:
        sys.exit(f"error: {escaped(str(error))}")
    except KeyboardInterrupt as stop:
        sys.exit(128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT))
    finally:
        signal.signal(signal.SIGTERM, previous)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("streetpool", description="Find cars and pedestrians.")
    parser.add_argument("--version", action="version", version=version("streetpool"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        about = module.__doc__
        module.add_arguments(commands.add_parser(name, help=about, description=about))
    return parser


def _terminate(*_: object) -> NoReturn:
    raise Terminated
