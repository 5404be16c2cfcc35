"""Files of public repositories at pinned commits, read from git without a checkout."""

import subprocess
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple


class Files(NamedTuple):
    """What matches `pattern` in a GitHub repository at a commit."""

    repository: str
    commit: str
    pattern: str


@dataclass(frozen=True)
class Clones:
    """A folder of clones, each at OWNER/NAME. One that is missing is fetched."""

    folder: Path

    def list(self, files: Files) -> dict[str, str]:
        """Return the id of each file's contents, by its path."""
        if not (self.folder / files.repository).exists():
            url = f"https://github.com/{files.repository}"
            subprocess.run(
                ["git", "clone", "--bare", url, self.folder / files.repository], check=True
            )
        rows = self._git(files, "ls-tree", "-rz", files.commit).decode().split("\0")
        entries = (row.split(maxsplit=3) for row in rows if row)
        return {path: blob for _, _, blob, path in entries if fnmatchcase(path, files.pattern)}

    def read(self, files: Files, blobs: dict[str, str]) -> dict[str, bytes]:
        """Return the contents of these ids, under the same keys."""
        stream = self._git(files, "cat-file", "--batch", given="\n".join(blobs.values()))
        contents, start = {}, 0
        for name in blobs:
            header = stream.index(b"\n", start)
            end = header + 1 + int(stream[start:header].split()[2])
            contents[name], start = stream[header + 1 : end], end + 1
        return contents

    def _git(self, files: Files, *arguments: str, given: str = "") -> bytes:
        command = ["git", "-C", str(self.folder / files.repository), *arguments]
        return subprocess.run(command, input=given.encode(), capture_output=True, check=True).stdout
