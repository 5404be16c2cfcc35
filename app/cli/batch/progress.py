"""One bar on standard error for a whole run, and the lines that are printed above it."""

import sys
from collections.abc import Iterable, Iterator

from tqdm import tqdm

from app.media.video import VideoFrame
from models.files import printable

LAYOUT = "{percentage:3.0f}%|{bar}| {desc} [{elapsed}<{remaining}]"
TERMINAL_SECONDS, LOG_SECONDS = 0.1, 10


class Progress:
    """Counts files. A video counts by the share of its duration that has been read."""

    def __init__(self, files: int, shown: bool) -> None:
        self._files, self._done = files, 0
        self._bar = tqdm(
            desc=self._counted(),
            total=files,
            bar_format=LAYOUT,
            disable=not shown,
            miniters=0,
            mininterval=TERMINAL_SECONDS if sys.stderr.isatty() else LOG_SECONDS,
        )

    def frames(self, frames: Iterable[VideoFrame], seconds: float | None) -> Iterator[VideoFrame]:
        for frame in frames:
            share = min(frame.time / seconds, 1) if seconds else 0
            self._show(self._done + share, f"{self._counted()}, frame {frame.index}")
            yield frame

    def file_done(self) -> None:
        self._done += 1
        self._show(self._done, self._counted())

    def close(self) -> None:
        self._bar.close()

    def _counted(self) -> str:
        return f"{self._done}/{self._files} files"

    def _show(self, position: float, text: str) -> None:
        self._bar.set_description_str(text, refresh=False)
        self._bar.n = position
        self._bar.update(0)


def tell(source: object, text: object) -> None:
    tqdm.write(printable(f"{source}: {text}"), sys.stderr)
