import os
import subprocess
import sys


def python(*arguments, **environment):
    """Run a fresh interpreter, with Triton's own switched off, and return what it prints."""
    environment |= {
        k: v for k, v in os.environ.items() if k not in {"TRITON_INTERPRET", *environment}
    }
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
