"""`python -m benchmarks.scaling`: does memory stay flat, and time grow only in proportion?

Each command runs in a process of its own, on a large input and on a tenth of it. Pictures are
tiny, so that what grows with their number is not lost in the model's time. This needs Linux.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

from PIL import Image

from app.media.video import record

SAMPLE = Path(__file__).parents[1] / "app" / "static" / "street.jpg"
RATE, SIZE = 2, 32
# Two of the sample's people.
WINDOW = (600, 240, 728, 368)


def scene() -> Image.Image:
    return Image.open(SAMPLE).resize((SIZE, SIZE), box=WINDOW)


def make_photos(folder: Path, count: int) -> Path:
    scene().save(jpeg := io.BytesIO(), "JPEG")
    for i in range(count):
        path = folder / f"{i // 1000}" / f"{i}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(jpeg.getvalue())
    return folder


def make_video(folder: Path, seconds: int) -> Path:
    still = scene()
    with record(folder / "clip.mp4", Fraction(RATE)) as add:
        for i in range(seconds * RATE):
            add(i / RATE, still.rotate(0, translate=(i % 20, 0)))
    return folder


def cost(arguments: list[str | Path]) -> tuple[float, float]:
    """Return a command's seconds of CPU, and its peak of resident megabytes."""
    command = [sys.executable, "-c", "from app.cli import main; main()", *arguments]
    process = subprocess.Popen([*command, "--size", str(SIZE)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


CASES = {
    "photos": ("detect --format coco", make_photos, 10_000, "photos"),
    "video": ("blur", make_video, 3600, "s of video"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASES)
    only = parser.parse_args().only
    # Not `measure.print_table`: a child's peak memory starts from ours, and that imports PyTorch.
    print("| command | input | CPU seconds | peak MB |", "| --- " * 4 + "|", sep="\n")
    for command, make, most, unit in [CASES[only]] if only else CASES.values():
        for amount in (10, most // 10, most):  # The first fills the caches, and is not shown.
            with tempfile.TemporaryDirectory() as folder:
                source = make(Path(folder, "in"), amount)
                figures = cost([*command.split(), source, "--out", Path(folder, "out")])
            if amount > 10:
                cells = f"`{command}`", f"{amount:,} {unit}", *(f"{x:.0f}" for x in figures)
                print("|", " | ".join(cells), "|", flush=True)
