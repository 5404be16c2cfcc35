"""Reading `cameras.yaml`. A refusal names the camera and the key, and quotes no secret."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from app.cameras.reader import DEFAULT_FPS
from app.cameras.sources import TIMEOUT, URL, Source, is_url
from app.cameras.strict_yaml import read_yaml
from models.detections import GREATEST_SIZE, LEAST_SIZE
from models.errors import InputError
from models.spec import DEFAULT_SIZE
from models.tracking import Places

VARIABLE = re.compile(r"\$\{(\w+)\}")
# A name is a part of routes, of MQTT topics and of Home Assistant's identifiers.
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
Topic = Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$")]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: object) -> object:
        """A key with nothing after it, such as `lines:`, takes its default."""
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}


class Mqtt(_Section):
    host: str = Field(pattern=r"^[\w-]+(\.[\w-]+)*$|^[0-9a-fA-F:]+$")
    port: int | None = Field(None, ge=1, le=65535)
    tls: bool = False
    username: str | None = None
    password: SecretStr | None = None
    topic: Topic = "streetpool"
    discovery: Topic = "homeassistant"

    @field_validator("*", mode="before")
    @classmethod
    def _expand(cls, value: object) -> object:
        return _expanded(value) if isinstance(value, str) else value


class CameraOptions(_Section):
    url: SecretStr
    fps: float = Field(DEFAULT_FPS, ge=0.1, le=120)
    timeout: float = Field(TIMEOUT, ge=1, le=600)
    lines: dict[str, list[float]] = {}
    zones: dict[str, list[float]] = {}
    ignore: list[list[float]] = []
    max_stay: dict[str, Annotated[float, Field(gt=0)]] = {}
    labels: list[str] | str | None = None
    min_score: float | None = Field(None, ge=0, le=1)
    size: int = Field(DEFAULT_SIZE, ge=LEAST_SIZE, le=GREATEST_SIZE)
    tile: bool = False


class _File(_Section):
    database: str = "counts.db"
    keep_days: float = Field(400, ge=1)
    mqtt: Mqtt | None = None
    cameras: dict[str, CameraOptions] = Field(min_length=1)


@dataclass(frozen=True)
class Camera:
    name: str
    source: Source
    places: Places
    options: CameraOptions

    @property
    def view(self) -> str:
        """Changes when the stream or the places do, and not with the login."""
        stream = str(self.source.location).rpartition("@")[2]
        return hashlib.sha256(repr((stream, self.places)).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class Config:
    database: Path
    keep_days: float
    mqtt: Mqtt | None
    cameras: tuple[Camera, ...]


def load_config(path: Path) -> Config:
    """Read the file. Paths in it start from its own folder."""
    with naming(str(path)):
        try:
            given = _File.model_validate(read_yaml(path))
        except ValidationError as error:
            raise InputError("; ".join(map(_describe, error.errors()[:3]))) from None
        with naming("database"):
            database = path.parent / Path(_expanded(given.database)).expanduser()
        cameras = tuple(_camera(*each, path.parent) for each in given.cameras.items())
    return Config(database, given.keep_days, given.mqtt, cameras)


@contextmanager
def naming(key: str) -> Iterator[None]:
    """Say in which part of the configuration the block's `InputError` lies."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _camera(name: str, options: CameraOptions, folder: Path) -> Camera:
    if not NAME.fullmatch(name):
        raise InputError(f"cameras.{_shown(name)}: a name is up to 64 of A-Z, a-z, 0-9, _ and -")
    with naming(f"cameras.{name}.url"):
        source = _source(options.url.get_secret_value(), options.timeout, folder)
    given: dict[str, Any] = {}
    for key in ("lines", "zones", "ignore"):
        given[key] = getattr(options, key)
        with naming(f"cameras.{name}.{key}"):
            places = Places.of(**given)
    for zone in options.max_stay.keys() - options.zones.keys():
        raise InputError(f"cameras.{name}.max_stay: there is no zone {zone!r}")
    return Camera(name, source, places, options)


def _source(template: str, timeout: float, folder: Path) -> Source:
    start, end = parts.span("login") if (parts := URL.match(template)) else (-1, -1)

    def value(variable: re.Match[str]) -> str:
        text = _expanded(variable[0])
        return quote(text, safe="") if start <= variable.start() < end else text

    if is_url(url := VARIABLE.sub(value, template)):
        return Source.of_url(url, timeout)
    with suppress(OSError):
        if (path := folder / url).is_file():
            return Source.of_file(path)
    # It may be a mistyped URL, with a password in it.
    raise InputError("this is neither a URL such as rtsp://... nor a file that exists")


def _expanded(text: str) -> str:
    for name in VARIABLE.findall(text):
        if name not in os.environ:
            raise InputError(f"the variable {name} is not set")
    return VARIABLE.sub(lambda variable: os.environ[variable[1]], text)


def _describe(fault: Mapping[str, Any]) -> str:
    cause = {
        "extra_forbidden": "there is no such key",
        "missing": "this key is needed",
        "model_type": "this must be keys with values",
        "list_type": "this must be a list, in [ ]",
        "string_pattern_mismatch": "this holds characters that are not allowed here",
    }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    return ": ".join(filter(None, [".".join(_shown(str(part)) for part in fault["loc"]), cause]))


def _shown(key: str) -> str:
    """A comma or a missing space turns a piece of a URL or of a password into a key."""
    return "..." if re.search("[:@]", key) else key
