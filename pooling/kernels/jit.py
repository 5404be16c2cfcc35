"""Numba's compiler, with a cache on disk that is never more than a way to start sooner."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core import caching, serialize

# Numba's own thread pool stays unused: its default aborts when two threads call in.
OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

helper = numba.njit(**OPTIONS, no_cpython_wrapper=True, forceinline=True)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` at its first call, unless the cache has it."""
    compiled = numba.njit(function, **OPTIONS)
    with contextlib.suppress(RuntimeError):  # No folder is writable.
        compiled._cache = _Cache(function)
    return compiled


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would load, and then crash or compute something else."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        payload = serialize.dumps(super().reduce(result))
        return zlib.crc32(payload), payload

    def rebuild(self, context: Any, entry: tuple[int, bytes]) -> Any:
        checksum, payload = entry
        if zlib.crc32(payload) != checksum:
            raise ValueError("damaged cache entry")
        return super().rebuild(context, pickle.loads(payload))


class _Cache(caching.FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # A full disk, or damage that could not be flushed.
            super().save_overload(signature, result)
