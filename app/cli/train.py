"""Train or fine-tune a detector."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.prefix_chars = "+"  # Every option, --help included, is for training's own parser.
    parser.add_argument("arguments", nargs="*")


def run(options: Namespace) -> None:
    from models.training.__main__ import main

    main(options.arguments, "streetpool train")
