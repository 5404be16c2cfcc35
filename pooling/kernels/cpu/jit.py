"""Numba's compiler, with a cache on disk that is never more than a way to start sooner."""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, serialize
from numba.extending import overload, register_jitable
from numpy.typing import NDArray

from pooling.kernels.cpu.elsewhere import compile_elsewhere

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts (`_nrt`).
OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
INLINED = OPTIONS | {"forceinline": True}


def kernel(function: Function) -> Function:
    """Compile `function` for the types of each call, unless the cache has it."""
    compiled = numba.njit(function, nogil=True, **OPTIONS)
    compiled._cache = _Supply(function)
    return compiled


def helper(function: Function) -> Function:
    """Let kernels call `function`, which is compiled into them."""
    return register_jitable(**INLINED)(function)


def method(stub: Function) -> Function:
    """Compile `stub(value, ...)` as the method of that name of `value`, a named tuple.

    The choice follows from the tuple's type, so only the methods in use are ever compiled.
    """

    @overload(stub, jit_options=INLINED, strict=False)
    def _(value: Any, *_: Any) -> Any:
        return getattr(value.instance_class, stub.__name__)

    return stub


class _Supply(caching.NullCache):  # type: ignore[misc]
    """What Numba asks for machine code before it compiles."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._disk = function, caching.NullCache()
        with contextlib.suppress(RuntimeError):  # No folder is writable.
            self._disk = _Cache(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        saved = self._disk.load_overload(signature, context)
        return saved or compile_elsewhere(self._function, signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        self._disk.save_overload(signature, result)


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Damaged machine code would load, and then crash or compute something else."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        payload = serialize.dumps(super().reduce(result))
        return zlib.crc32(payload), payload

    def rebuild(self, context: Any, entry: tuple[int, bytes]) -> Any:
        checksum, payload = entry
        if zlib.crc32(payload) != checksum:
            raise ValueError("damaged cache entry")
        return super().rebuild(context, pickle.loads(payload))


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own would first import its whole compiler, which machine code does not need."""
        try:
            result = self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Two processes that save at once can leave one signature's code under another's name.
        return result if result and result.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):  # A full disk, or damage that could not be flushed.
            super().save_overload(signature, result)

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        """Numba watches only a kernel's own file, and not those of its helpers."""
        folder = Path(__file__).parent
        files = [folder.parents[1] / "limits.py", *sorted(folder.glob("*.py"))]
        sources = zlib.crc32(b"".join(file.read_bytes() for file in files))
        return *super()._index_key(signature, codegen), sources
