"""The API key: comparing it, and finding it in a form that nobody has parsed yet."""

import re
import secrets

from fastapi import HTTPException

from app.settings import Settings

# Clients put their small fields before or after the picture, so this much of each end is searched.
FORM_EDGE = 4096
_KEY_FIELD = re.compile(rb"""\sname=(?:"api_key"|api_key[;\r])""")


def accepts(settings: Settings, *offered: bytes) -> bool:
    if not settings.api_key:
        return True
    key = settings.api_key.get_secret_value().encode()
    return any(secrets.compare_digest(each, key) for each in offered)


def unauthorised() -> HTTPException:
    detail = "The API key is missing or wrong; send it in X-API-Key or as a bearer token."
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def key_in_form(edge: bytes) -> bytes | None:
    """Return the field `api_key`, if it lies whole in this piece of a multipart form."""
    if name := _KEY_FIELD.search(edge):
        key, ended, _ = edge[name.start() :].partition(b"\r\n\r\n")[2].partition(b"\r\n--")
        if ended:
            return key
    return None
