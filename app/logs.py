"""Where this project's log lines go."""

import logging


def show_logs(layout: str = "%(asctime)s %(levelname)s %(message)s") -> None:
    logging.basicConfig(format=layout)
    for package in ("app", "models"):
        logging.getLogger(package).setLevel(logging.INFO)
