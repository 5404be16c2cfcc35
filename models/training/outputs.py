"""The files that a run writes, and the checks that it will lose no earlier work."""

import errno
import shutil
from dataclasses import dataclass
from pathlib import Path

from models.checkpoint import locate
from models.errors import InputError
from models.files import check_writable, writing
from models.training.options import TrainingOptions

# At its peak a run holds the checkpoint and two states, each with momenta that the first lacks.
ROOM_IN_FIRST_STATES = 3.5


@dataclass(frozen=True)
class Outputs:
    options: TrainingOptions

    @property
    def state(self) -> Path:
        return self.options.out.with_name(f"{self.options.out.name}.resume")

    @property
    def table(self) -> Path:
        return self.options.out.with_suffix(".csv")

    @property
    def plot(self) -> Path:
        return self.options.out.with_suffix(".png")

    @property
    def frames(self) -> Path:
        return self.options.out.with_suffix(".frames")

    def check(self) -> None:
        options, out = self.options, self.options.out
        if out.is_dir() or out in (self.table, self.plot, self.frames):
            raise InputError(f"--out must name a checkpoint, such as mine.safetensors; got {out}")
        inputs = (
            options.data,
            options.val,
            *map(locate, filter(None, (options.start, options.imitate))),
        )
        if out.exists() and any(each and each.exists() and out.samefile(each) for each in inputs):
            raise InputError(f"--out {out} is an input of this run; write somewhere else")
        if options.resume and not self.state.exists():
            raise InputError(f"nothing to resume: {self.state} does not exist")
        if not (options.resume or options.overwrite):
            if self.state.exists():
                raise InputError(
                    f"{self.state} holds an interrupted run: add --resume, or --overwrite to "
                    "start again"
                )
            for path in filter(Path.exists, (out, self.table, self.plot)):
                raise InputError(f"{path} exists: choose another --out, or add --overwrite")
        check_writable(out)

    def check_room(self) -> None:
        """Once the first state is saved, find out whether the later ones will fit."""
        size = self.state.stat().st_size
        with writing(self.options.out):
            if shutil.disk_usage(self.state.parent).free + size < ROOM_IN_FIRST_STATES * size:
                self.state.unlink()
                needed = f"a run needs {ROOM_IN_FIRST_STATES * size / 1e6:.0f} MB free on that disk"
                raise OSError(errno.ENOSPC, needed)
