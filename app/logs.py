"""Where this project's log lines go."""

import logging


def show_logs(layout: str = "%(asctime)s %(levelname)s %(message)s") -> None:
    logging.basicConfig(format=layout)
    for package in ("app", "models"):
        logging.getLogger(package).setLevel(logging.INFO)


def escaped(text: str) -> str:
    """Spell out control characters, with which a file's name could forge or erase lines."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
