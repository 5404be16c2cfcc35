"""Who may reach a service with cameras. On loopback without a key, a web page must not."""

import ipaddress
from contextlib import suppress

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.settings import Settings

PRIVATE = ("/cameras", "/events", "/metrics")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host.strip("[]"))
        return (getattr(address, "ipv4_mapped", None) or address).is_loopback
    return host.lower() == "localhost"


class GuardCameras:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            return await JSONResponse({"detail": refusal}, 403)(scope, receive, send)
        await self.app(scope, receive, send)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        # Another name may be one that a web page has pointed at this machine. And the client
        # counts as well as --host, since uvicorn or a proxy may listen where they like.
        client = (scope.get("client") or [""])[0]
        if not self.settings.api_key and not (is_loopback(name) and is_loopback(client)):
            return "With cameras, only localhost is served unless the service has an API key."
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if path.startswith(PRIVATE) and _is_from_another_origin(headers):
            return "A web page from another origin may not read the cameras."
        return None


def _is_from_another_origin(headers: Headers) -> bool:
    # An <img> sends no Origin, but its browser tells whose page it is on.
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
