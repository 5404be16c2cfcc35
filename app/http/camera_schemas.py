"""What crosses the wire on the cameras' routes."""

import re
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from app.cameras.counts import Period
from app.http.schemas import Problem, Size, problems
from models.errors import InputError
from models.tracking import Line, Zone

if TYPE_CHECKING:
    from app.cameras.watcher import Watcher

WEEK, YEAR_3000 = 7 * 86400, 32_503_680_000
PROBLEMS: dict[int | str, dict[str, Any]] = {
    **{status: problems()[status] for status in (401, 413, 422, 503)},
    403: {"model": Problem, "description": "The host name or the page's origin is foreign."},
    404: {"model": Problem, "description": "There is no such camera."},
}


def _unix_seconds(given: object) -> object:
    if not isinstance(given, str) or re.fullmatch(r"[\d.]+", given):
        return given
    # In a query that nobody has encoded, the + of an offset arrives as a space.
    text = re.sub(r"([T ]\d\d:[\d:.]+) (\d\d:?\d\d)$", r"\1+\2", given)
    try:
        return datetime.fromisoformat(text).timestamp() if text else None
    except (ValueError, OverflowError, OSError):
        raise ValueError("give ISO 8601, such as 2026-05-01T08:00+02:00, or Unix seconds") from None


Time = Annotated[
    Annotated[float, Field(ge=0, le=YEAR_3000)] | None,
    BeforeValidator(_unix_seconds, json_schema_input_type=str),
]


class CountOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    start: Time = Field(None, alias="from", description="ISO 8601 or Unix seconds; an hour ago.")
    to: Time = Field(None, description="The same; now.")
    every: float = Field(60, ge=1, le=WEEK, description="An interval's seconds.")
    format: Literal["json", "csv"] = "json"

    def period(self) -> Period:
        if self.start is not None and self.to is not None and self.start > self.to:
            raise InputError("from must come before to.")
        return Period(self.every, self.start, self.to)


class EventOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    camera: str | None = Field(None, description="Only this camera's events.")
    recent: int = Field(0, ge=0, le=1000, description="Start with so many earlier events.")


class CountRow(BaseModel):
    start: datetime
    end: datetime
    place: str
    label: str
    ins: int | None = Field(alias="in")
    out: int | None
    most: int | None
    mean_seconds: float | None


class CameraStatus(BaseModel):
    name: str
    online: bool
    fps: float
    lag_seconds: float | None = Field(description="From a picture's arrival to its events.")
    error: str | None = Field(description="The last one. It stays when the camera is back.")
    size: Size | None = Field(description="The latest picture's, in whose pixels the places are.")
    lines: dict[str, list[int | float]]
    zones: dict[str, list[int | float]]
    ignore: list[list[int | float]]
    labels: list[str]
    inside: dict[str, dict[str, int]] = Field(description="By zone and label; empty if offline.")

    @classmethod
    def of(cls, watcher: "Watcher") -> Self:
        size_wh, places, inside = watcher.size_wh, watcher.places, dict[str, dict[str, int]]()
        for (zone, label), number in watcher.inside.items():
            inside.setdefault(zone, {})[label] = number
        return cls(
            name=watcher.camera.name,
            online=watcher.online,
            fps=round(watcher.fps, 2),
            lag_seconds=round(watcher.lag, 3) if watcher.online else None,
            error=watcher.error,
            size=size_wh and Size(width=size_wh[0], height=size_wh[1]),
            lines={each.name: _numbers(each) for each in places.lines},
            zones={each.name: _numbers(each) for each in places.zones},
            ignore=list(map(_numbers, places.ignore)),
            labels=list(watcher.labels),
            inside=inside,
        )


def _numbers(place: Line | Zone) -> list[int | float]:
    rounded = (round(number, 1) for point in place.points for number in point)
    return [int(number) if number.is_integer() else number for number in rounded]
