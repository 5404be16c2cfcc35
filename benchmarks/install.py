"""`python -m benchmarks.install`: the size of a plain install, in a new virtual environment."""

import subprocess
import tempfile
import venv
from pathlib import Path

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, symlinks=True, with_pip=True)
        project = Path(__file__).parents[1]
        subprocess.run([Path(folder, "bin/pip"), "install", "--quiet", project], check=True)
        size = sum(each.lstat().st_size for each in Path(folder).rglob("*"))
    print(f"A plain install takes {size / 1e6:.0f} MB.")
