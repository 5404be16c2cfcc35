"""Cutting crops in worker processes, so that a GPU does not wait for them."""

import itertools
import shutil
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from torch.utils.data import DataLoader

from models.hardware import usable_cores
from models.training.batch import Batch
from models.training.crops import LARGE_SIDE, Crops
from models.training.distributed import Group

# Batches come back through shared memory, of which Docker gives 64 MB unless asked for more.
SHARED_MEMORY = Path("/dev/shm")
MOST_WORKERS = 16
PREFETCHED = 2
# Forked workers share the photos that were decoded before them. Only on Linux is forking safe.
FORKS = sys.platform == "linux"


def share_cache(crops: Crops, group: Group) -> None:
    """Take this process's part of the cache, and fill it now if workers will share it."""
    crops.room //= group.local_size
    if FORKS and group.device.type != "cpu":
        crops.fill_cache(quiet=not group.leads)


def load_batches(crops: Crops, count: int, first: int, group: Group) -> Iterator[Batch]:
    """Yield this process's `count` crops of each step from `first` on."""
    batch_bytes = int(3 * crops.side**2 * max(1.1 * count, 2.2 * LARGE_SIDE**2))
    workers = count_workers(batch_bytes, group.local_size) if group.device.type != "cpu" else 0
    crops.room //= max(workers, 1)
    keys = ((step, group.rank, count) for step in itertools.count(first))
    for batch in DataLoader(
        crops,
        None,
        sampler=keys,
        num_workers=workers,
        pin_memory=group.device.type == "cuda",
        worker_init_fn=_start,
        multiprocessing_context="fork" if FORKS and workers else None,
    ):
        yield batch.to(group.device)


def count_workers(batch_bytes: int, processes: int) -> int:
    """Return the workers for each of a machine's training processes. With 0 it cuts its own."""
    workers = min(MOST_WORKERS, usable_cores() // processes - 1)
    if SHARED_MEMORY.is_dir():
        room = shutil.disk_usage(SHARED_MEMORY).free // 2 // processes
        workers = min(workers, room // ((PREFETCHED + 1) * batch_bytes))
    return max(workers, 0)


def _start(_: int) -> None:
    """Ctrl-C reaches the workers too, and the step in progress still needs its batch."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
