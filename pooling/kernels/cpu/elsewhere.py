"""Compiling kernels in a child process. In this one, the compiler would hold 60 MB for good."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from pkgutil import resolve_name
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from numba.core import serialize
from numba.core.compiler import CompileResult

_child: ContextVar[Callable[[], Any] | None] = ContextVar("child", default=None)


@contextmanager
def compiling_elsewhere() -> Iterator[None]:
    """Let a child compile what this thread needs meanwhile. None starts if all of it is cached."""
    with ExitStack() as stack:

        @cache
        def start() -> Any:
            command = [sys.executable, "-P", "-m", __name__]
            env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            child = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=env)
            stack.enter_context(child)
            stack.callback(child.kill)
            return child

        stack.callback(_child.reset, _child.set(start))
        yield


def compile_elsewhere(function: Callable[..., Any], signature: Any, context: Any) -> Any:
    """Return the machine code of a module's kernel, or None to have it compiled here."""
    if not (start := _child.get()):
        return None
    request = f"{function.__module__}:{function.__name__}", signature
    try:
        os.write(start().stdin.fileno(), serialize.dumps(request))
        return CompileResult._rebuild(context, *pickle.load(start().stdout))
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


if __name__ == "__main__":
    while True:  # Until it is killed, or its input ends.
        name, signature = pickle.load(sys.stdin.buffer)
        kernel = resolve_name(name)
        kernel.compile(signature)
        sys.stdout.buffer.write(serialize.dumps(kernel.overloads[signature]._reduce()))
        sys.stdout.buffer.flush()
