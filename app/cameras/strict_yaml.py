"""YAML without its traps: `no`, `0123` and `1:30` stay text, and no key is silently lost."""

import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from models.errors import InputError


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                raise InputError(f"line {key.start_mark.line + 1}: {name!r:.80} is given twice")
            seen.add(name)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    """Return the file's values. An error gives the line but does not quote it."""
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except OSError as error:
        raise InputError(error.strerror) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = re.sub(r" '[^']{4,}'", "", error.problem or "")
        raise InputError(
            f"line {line}: {problem}. Indent with spaces, and put quotes around a value that "
            "starts with punctuation, or that has ${...} inside braces"
        ) from None
    except yaml.YAMLError:
        raise InputError("this is not text in UTF-8; save it as that") from None
