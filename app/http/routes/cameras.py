"""Reading the cameras. No route here changes anything, or names a source."""

from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from app.cameras.events import stamp
from app.cameras.pictures import Style, picture_of
from app.http.camera_schemas import PROBLEMS, CameraStatus, CountOptions, CountRow, EventOptions
from app.http.errors import unavailable
from app.http.routes.access import Authorised
from app.http.schemas import FILE
from models.tracking import as_csv

if TYPE_CHECKING:
    from app.cameras.station import Station
    from app.cameras.watcher import Watcher

# No cache keeps a reply, and no page from another origin embeds one.
PRIVATE = {"Cache-Control": "no-store", "Cross-Origin-Resource-Policy": "same-origin"}
LARGEST_ID = 2**63 - 1

router = APIRouter(tags=["cameras"], responses=PROBLEMS)


def _watcher(station: "Station | None", name: str) -> "Watcher":
    if station and name in station.watchers:
        return station.watchers[name]
    raise HTTPException(404, "There is no such camera; GET /cameras lists them.")


def _reply(description: str, kind: str, **schema: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": description, "content": {kind: {"schema": schema}}}}


@router.get("/cameras")
async def cameras(service: Authorised, response: Response) -> list[CameraStatus]:
    """Describe each camera: how it is doing, its places, and who is in its zones."""
    response.headers.update(PRIVATE)
    return list(map(CameraStatus.of, service.station.watchers.values() if service.station else ()))


@router.get(
    "/cameras/{name}/picture",
    response_class=Response,
    responses=_reply("The picture.", "image/jpeg", **FILE),
)
async def picture(
    request: Request, service: Authorised, name: str, style: Style = "boxes"
) -> Response:
    """Return the latest picture: with `boxes`, `tracks` and places, `plain`, or in a `blur`."""
    watcher = _watcher(service.station, name)
    if not (shot := watcher.shot):
        raise unavailable(f"The camera has no picture. {watcher.error or 'It is connecting.'}")
    tracks = watcher.analyst.tracks if watcher.analyst else ()
    jpeg = await service.compute(
        request,
        lambda detector: picture_of(shot, tracks, watcher.places, style, detector),
        heavy=style == "blur",
    )
    return Response(jpeg, media_type="image/jpeg", headers=PRIVATE)


@router.get(
    "/cameras/{name}/counts",
    response_model=list[CountRow],
    responses=_reply("The rows.", "text/csv", type="string"),
)
async def counts(
    request: Request, service: Authorised, name: str, options: Annotated[CountOptions, Query()]
) -> Response:
    """Return a row for every interval, place and label. Time without pictures has no counts."""
    watcher = _watcher(service.station, name)

    def work(_: object) -> Response:
        rows = watcher.counts(options.period())
        if options.format == "csv":
            return Response(as_csv(rows, stamp), media_type="text/csv", headers=PRIVATE)
        return JSONResponse([row.as_dict(stamp) for row in rows], headers=PRIVATE)

    return await service.compute(request, work, heavy=True)


@router.get(
    "/events",
    response_class=Response,
    responses=_reply("Server-sent events.", "text/event-stream", type="string"),
)
async def events(
    request: Request,
    service: Authorised,
    options: Annotated[EventOptions, Query()],
    last_event_id: Annotated[int | None, Header(ge=0, le=LARGEST_ID)] = None,
) -> Response:
    """Stream events as they are committed. With Last-Event-ID, missed ones come first."""
    if not service.station:
        raise HTTPException(404, "The service has no cameras; start it with --cameras.")
    if options.camera is not None:
        _watcher(service.station, options.camera)
    await request.receive()  # The empty body. After it, only a disconnection is to come.
    stream = await service.station.feed.stream(options.camera, last_event_id, options.recent)
    headers = PRIVATE | {"X-Accel-Buffering": "no"}
    return StreamingResponse(stream, media_type="text/event-stream", headers=headers)
