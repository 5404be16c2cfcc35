"""Stopping between steps, when the weights and the optimiser agree."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the block ends. A second one acts at once."""
    if threading.current_thread() is not threading.main_thread():  # It alone gets signals.
        yield
        return
    held: list[int] = []

    def hold(number: int, _: object) -> None:
        held.append(number)
        if len(held) > 1:
            release()

    def release() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            first = held[0]
            held.clear()
            signal.raise_signal(first)

    handlers = {number: signal.signal(number, hold) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        release()
