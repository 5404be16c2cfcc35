"""Every refusal as JSON that names its cause."""

from collections.abc import Mapping, Sequence
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from models.errors import DamagedImageError, InputError, LimitError, NotAnImageError

DEEPSTACK_PREFIX = "/v1/"
# nginx's status for a client that has gone. Only the log and the metrics see it.
CLIENT_GONE = 499
_STATUS = {DamagedImageError: 400, LimitError: 413, NotAnImageError: 415}


def unavailable(reason: str) -> HTTPException:
    return HTTPException(503, reason, {"Retry-After": "1"})


def describe(faults: Sequence[Mapping[str, Any]]) -> str:
    """Put pydantic's first few faults in a line, without the input that they quote."""
    return "; ".join(map(_describe, faults[:3]))


def _describe(fault: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in fault["loc"] if part != "query")[:80]
    cause = "There is no such option here" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{place}: {cause}".encode(errors="replace").decode()  # JSON may hold lone surrogates.


def answer_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, InputError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> JSONResponse:
    headers = None
    match error:
        case HTTPException():
            status, detail, headers = error.status_code, error.detail, error.headers
        case RequestValidationError():
            status, detail = 422, describe(error.errors())
        case InputError():
            status, detail = _STATUS.get(type(error), 422), str(error)
        case ClientDisconnect():
            status, detail = CLIENT_GONE, "The client has gone."
        case _:
            status, detail = 500, "The service failed on this request; its log has the cause."
    body: dict[str, object] = {"detail": detail}
    if request.scope["path"].startswith(DEEPSTACK_PREFIX):
        body |= {"success": False, "error": detail}
    return JSONResponse(body, status, headers)
