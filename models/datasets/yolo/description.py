"""What a YOLO set says of itself, in `data.yaml` or a plain list of names."""

import fnmatch
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from models.datasets.splits import PURPOSE_OF
from models.errors import InputError

NAME_FILES = ("data*.y*ml", "classes.txt", "*/classes.txt", "*/*/classes.txt", "*.names", "*.y*ml")
YAML_SUFFIXES = (".yaml", ".yml")
NULLS = ("", "~", "null", "None")


@dataclass(frozen=True)
class Description:
    """Class names by number, and the paths of each named part, which start from `root`."""

    file: Path
    names: dict[int, str]
    parts: dict[str, list[str]] = field(default_factory=dict)
    root: str = ""
    has_keypoints: bool = False


def find_description(folder: Path) -> Path | None:
    for pattern in NAME_FILES:
        depth, _, name = pattern.rpartition("/")
        for path in sorted(folder.glob(f"{depth}/[!.]*" if depth else "[!.]*")):
            if fnmatch.fnmatchcase(path.name.lower(), name):
                return path
    return None


def describe(file: Path) -> Description:
    if file.suffix.lower() not in YAML_SUFFIXES:
        return Description(file, _numbered(file.read_text("utf-8-sig").strip().splitlines()))
    try:
        # This loader builds only text, lists and tables, so a class called "no" stays "no".
        stated = yaml.load(file.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"this is not YAML ({' '.join(str(error).split())})") from error
    stated = {k.lower(): v for k, v in stated.items()} if isinstance(stated, dict) else {}
    stated = {key: value for key, value in stated.items() if value and value not in NULLS}
    parts = {key: _paths(stated, key) for key in PURPOSE_OF if key in stated}
    root = _paths(stated, "path")[0] if "path" in stated else ""
    return Description(file, _numbered(stated.get("names")), parts, root, "kpt_shape" in stated)


def _numbered(names: Any) -> dict[int, str]:
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    table = names.items() if isinstance(names, dict) else ()
    if not table or not all(key.isdecimal() and isinstance(name, str) for key, name in table):
        raise InputError("it must list the class names: in YAML, `names: [person, car]`")
    return dict(sorted((int(key), name) for key, name in table if name.strip()))


def _paths(stated: dict[str, Any], key: str) -> list[str]:
    paths = stated[key] if isinstance(stated[key], list) else [stated[key]]
    if not all(isinstance(each, str) for each in paths):
        raise InputError(f"`{key}` must be a path, or a list of paths")
    return paths
