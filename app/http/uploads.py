"""Finding the picture in a body: a multipart form, JSON with base64, or the file itself."""

import base64
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from fastapi import HTTPException
from pydantic import ValidationError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from app.http.errors import describe
from app.http.schemas import Box, JsonUpload
from models.errors import InputError, LimitError

MOST_PARTS = 32
_JSON_START = re.compile(rb"[\xef\xbb\xbf\xff\xfe\x00\s]{0,64}\{")
# No picture format starts with this much plain text.
_BASE64_START = re.compile(rb"(?i)data:|[\w+/-]{48}")
_TO_STANDARD_BASE64 = str.maketrans("-_", "+/", " \t\r\n=")


@dataclass(frozen=True)
class Upload:
    image: bytes
    proposals: Sequence[Sequence[float]] | None = None
    fields: dict[str, bytes] = field(default_factory=dict)


def parse_upload(body: bytes, content_type: str, max_proposals: int) -> Upload:
    """The body decides its own kind, because clients often declare the wrong one."""
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if boundary and b"--" + boundary in body[:1024]:
        fields = _form_fields(body, boundary)
        image = fields.get("image", fields.get("file"))
        if image is None:
            raise HTTPException(400, "The form has no field named 'image' or 'file'.")
        return Upload(_unwrapped(image), fields=fields)
    if _JSON_START.match(body):
        return _from_json(body, max_proposals)
    return Upload(_unwrapped(body))


def _form_fields(body: bytes, boundary: bytes) -> dict[str, bytes]:
    """Parse in memory. Starlette's own forms spool large files to disk."""
    if body.count(b"--" + boundary) > MOST_PARTS + 1:
        raise LimitError(f"The form has more than {MOST_PARTS} parts.")
    parts: list[Field | File] = []
    ended: list[bool] = []
    try:
        parser = FormParser(
            "multipart/form-data",
            parts.append,
            parts.append,
            lambda: ended.append(True),
            boundary,
            config={"MAX_MEMORY_FILE_SIZE": math.inf},
        )
        parser.write(body[body.index(b"--" + boundary) :])
    except ValueError as error:
        raise HTTPException(400, f"The multipart form is malformed: {str(error)[:200]}") from error
    if not ended:
        raise HTTPException(400, "The multipart form is cut short: it has no closing boundary.")
    names = [(part.field_name or b"").decode(errors="replace") for part in parts]
    if names.count("image") + names.count("file") > 1:
        raise HTTPException(400, "The form has several pictures; send one in each request.")
    return dict(zip(names, map(_contents, parts), strict=True))


def _contents(part: Field | File) -> bytes:
    if isinstance(part, Field):
        return part.value or b""
    part.file_object.seek(0)
    return part.file_object.read()


def _from_json(body: bytes, max_proposals: int) -> Upload:
    too_many = LimitError(f"The request holds more than the limit of {max_proposals} proposals.")
    # Counted first: parsed, a body of tiny values would take many times its size in memory.
    if sum(map(body.count, b",[{")) > 6 * max_proposals + 16:
        raise too_many
    try:
        # Not strict, so that the line breaks of the `base64` command may stand unescaped.
        upload = JsonUpload.model_validate(json.loads(body, strict=False))
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The JSON is malformed: {error}") from error
    if upload.proposals is None:
        return Upload(_from_base64(upload.image))
    if len(upload.proposals) > max_proposals:
        raise too_many
    boxes = [[b.x1, b.y1, b.x2, b.y2] if isinstance(b, Box) else b for b in upload.proposals]
    return Upload(_from_base64(upload.image), boxes)


def _unwrapped(data: bytes) -> bytes:
    return _from_base64(data.decode("latin-1")) if _BASE64_START.match(data) else data


def _from_base64(text: str) -> bytes:
    text = text.strip()
    if text.startswith(("http://", "https://")):
        raise HTTPException(400, "The service fetches no URL; send the picture itself, in base64.")
    if text[:5].lower() == "data:":
        text = text.partition(",")[2]
    if "%" in text:  # Not `unquote`, which makes an object of each escape: gigabytes, at worst.
        for sign in "+/=\r\n":
            text = text.replace(quote(sign, ""), sign).replace(quote(sign, "").lower(), sign)
    text = text.translate(_TO_STANDARD_BASE64)
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError as error:
        raise HTTPException(400, f"'image' is not base64 or a data URI: {error}") from error
