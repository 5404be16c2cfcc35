"""Results that are written as they come, so that a reader can follow and a kill loses none."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from app.cli.batch.progress import tell
from models.files import writing

STDOUT = "standard output"


class Report:
    """A text file that grows, or standard output if it has no path."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._has_warned = path, False
        self._stream: TextIO | None = None if path else sys.stdout

    def add(self, text: str) -> None:
        with writing(self._path or STDOUT):
            stream = self._stream = self._stream or self._open()
            tqdm.write(text, stream, end="")
            stream.flush()

    def warn(self, source: object, warnings: Sequence[str]) -> None:
        """Tell the first of the warnings that have no place in the file. Frames repeat them."""
        if warnings and not self._has_warned:
            tell(source, f"warning: {warnings[0]}")
            self._has_warned = True

    def close(self) -> None:
        if self._path and self._stream:
            with writing(self._path):
                self._stream.close()

    def _open(self) -> TextIO:
        """Wait for a first result, so that a run with none leaves an earlier file as it was."""
        assert self._path is not None
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return self._path.open("w", encoding="utf-8")
