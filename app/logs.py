"""Where this project's log lines go."""

import logging

from models.files import printable


class EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escaped(super().format(record))


def show_logs(layout: str = "%(asctime)s %(levelname)s %(message)s") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(EscapingFormatter(layout))
    logging.basicConfig(handlers=[handler])
    for package in ("app", "models"):
        logging.getLogger(package).setLevel(logging.INFO)


def escaped(text: str) -> str:
    """Keep a message's lines, but none of a terminal's commands that a name in it may hold."""
    return "\n".join(map(printable, text.split("\n")))
