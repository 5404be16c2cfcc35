"""Where a camera's pictures come from, and opening it without giving its password away."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urlsplit

import av
from av.container import InputContainer

from app.media.video.reading import open_container
from models.errors import InputError

SCHEMES = ("rtsp", "rtsps", "http", "https")
# Seconds of silence after which a camera counts as lost.
TIMEOUT = 10.0
# A password may hold anything, so the login runs to the last @.
URL = re.compile(r"(?P<scheme>\w{2,})://(?:(?P<login>[^/:]*(?::.*)?)@)?(?P<rest>.*)", re.DOTALL)
OPTIONS = {
    "protocol_whitelist": "rtsp,rtsps,rtp,http,https,tcp,tls,crypto",  # No playlist names a file.
    "rtsp_transport": "tcp",  # Over UDP, a busy moment loses packets and smears the picture.
    "allowed_media_types": "video",
    "analyzeduration": "500000",
    "live_start_index": "-2",
}


def is_url(text: str) -> bool:
    return bool(URL.match(text))


@dataclass(frozen=True)
class Source:
    """A camera's URL, or a file that stands in for one. Its `name` is safe to show."""

    name: str
    location: str | Path = field(repr=False)
    timeout: float = TIMEOUT

    @classmethod
    def of_file(cls, path: Path) -> Self:
        return cls(path.name, path)

    @classmethod
    def of_url(cls, url: str, timeout: float = TIMEOUT) -> Self:
        """Read a URL whose login is percent-encoded, or else is written as it is."""
        parts = URL.match(url.strip())
        if not parts or (scheme := parts["scheme"].lower()) not in SCHEMES:
            raise InputError(f"a camera's URL starts with {', '.join(SCHEMES)}, and then ://")
        try:
            address = urlsplit(f"//{parts['rest']}")
            if not address.hostname or address.port == 0:
                raise ValueError
        except ValueError:  # Its text would quote the URL.
            raise InputError("the URL needs a host, and its port must be a number") from None
        login = ":".join(map(_encoded, parts["login"].split(":", 1))) if parts["login"] else ""
        # Some cameras take the password in the path or the query, so the name has neither.
        name = f"{scheme}://{address.netloc.rpartition('@')[2]}"
        return cls(name, f"{scheme}://{login and login + '@'}{parts['rest']}", timeout)

    def open(self) -> InputContainer:
        if isinstance(self.location, Path):
            return open_container(self.location)
        try:
            return av.open(
                self.location,
                container_options=OPTIONS,
                timeout=self.timeout,
                metadata_errors="ignore",
            )
        except av.FFmpegError as error:
            raise InputError(explain(error)) from None


def explain(error: av.FFmpegError) -> str:
    """Say what went wrong. The error's own text holds the URL."""
    match error:
        case av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
            return "The camera refused the user name or the password (unauthorized)."
        case av.HTTPNotFoundError():
            return "The camera has no stream at this path (not found)."
        case av.InvalidDataError():
            return "What the camera sends is not a video in a known format."
    return f"The camera cannot be read: {error.strerror}."


def _encoded(text: str) -> str:
    if not re.search(r"[@/]|%(?![0-9a-fA-F]{2})", text):
        with suppress(UnicodeDecodeError):
            text = unquote(text, errors="strict")
    return quote(text, safe="")
