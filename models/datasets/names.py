"""From the names in label files to the names of classes."""

import unicodedata
from collections.abc import Iterable, Mapping

from models.errors import InputError
from models.spec import ALIASES


def class_name(text: str) -> str:
    """Return the one spelling of a name. It has no comma, so that it can stand in a list."""
    name = " ".join(unicodedata.normalize("NFC", text).lower().replace(",", " ").split())
    if not name or not name.isprintable():
        raise InputError(f"{text!r} cannot be the name of a class")
    return ALIASES.get(name, name)


def class_names(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(class_name, texts)))


def class_mapping(mapping: Mapping[str, str]) -> dict[str, str]:
    return {class_name(old): class_name(new) for old, new in mapping.items()}


def parse_classes(text: str) -> tuple[str, ...]:
    """Read "pedestrian,car"."""
    return class_names(filter(str.strip, text.split(","))) or class_names([text])


def parse_mapping(text: str) -> dict[str, str]:
    """Read "van=car,rider=pedestrian"."""
    pairs = [pair.split("=") for pair in text.split(",") if pair.strip()]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise InputError(f"--map takes pairs such as van=car,rider=pedestrian; got {text!r}")
    mapping = class_mapping(dict(pairs))
    if len(mapping) < len(pairs):
        raise InputError(f"--map renames a class twice in {text!r}")
    return mapping
