"""Run the HTTP service."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress

from pydantic import ValidationError

from app.cli.arguments import about, flag
from app.logs import show_logs
from app.settings import Settings
from models import heap
from models.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "Each option is also a variable: --api-key is STREETPOOL_API_KEY."
    for name in Settings.model_fields:
        parser.add_argument(flag(name), help=about(name))


def run(options: Namespace) -> None:
    given = {k: v for k, v in vars(options).items() if k in Settings.model_fields and v is not None}
    try:
        settings = Settings(**given)
    except ValidationError as error:
        name, reason = next((str(fault["loc"][0]), fault["msg"]) for fault in error.errors())
        raise InputError(f"{flag(name)} or STREETPOOL_{name.upper()}: {reason}") from error
    heap.share_between_threads()
    heap.keep_only_small()
    from app.http.server import serve

    show_logs()
    with suppress(KeyboardInterrupt):  # To be stopped is a service's ordinary end.
        serve(settings)
