"""What a route asks for to reach the service, with or without the API key."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import APIKeyHeader, HTTPAuthorizationCredentials, HTTPBearer

from app.http.keys import accepts, unauthorised
from app.http.service import Service


async def _running(request: Request) -> Service:
    service: Service = request.state.service
    return service


async def _offered_keys(
    header: Annotated[str | None, Depends(APIKeyHeader(name="X-API-Key", auto_error=False))],
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> list[bytes]:
    return [
        key.encode("latin-1") for key in (header, bearer.credentials if bearer else None) if key
    ]


Running = Annotated[Service, Depends(_running)]
OfferedKeys = Annotated[list[bytes], Depends(_offered_keys)]


async def _authorised(service: Running, keys: OfferedKeys) -> Service:
    if not accepts(service.settings, *keys):
        raise unauthorised()
    return service


Authorised = Annotated[Service, Depends(_authorised)]
