"""Running kernels on PyTorch's own threads.

After each of PyTorch's operators its OpenMP threads spin for some milliseconds, waiting for the
next. Threads of our own would have to share the cores with them.
"""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Result = TypeVar("Result")

_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# The GNU, LLVM and Intel runtimes all have this. It is looked up in the one that PyTorch links.
_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


def run_parts(work: Callable[[int], Result], parts: int) -> list[Result]:
    """Return `work(0)` to `work(parts - 1)`, worked out side by side."""
    if parts == 1:
        return [work(0)]
    if _parallel is None:
        with ThreadPoolExecutor(parts) as executor:
            return list(executor.map(work, range(parts)))

    waiting, results, errors = iter(range(parts)), {}, []

    def take_parts(_: object) -> None:
        try:
            for part in waiting:
                results[part] = work(part)
        except BaseException as error:  # It cannot travel through OpenMP.
            errors.append(error)

    # Always the whole team: OpenMP ends the threads that a smaller one leaves out.
    _parallel(_Task(take_parts), None, torch.get_num_threads(), 0)
    if errors:
        raise errors[0]
    return [results[part] for part in range(parts)]
