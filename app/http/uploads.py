"""Finding the picture in a body: a multipart form, JSON with base64, or the file itself."""

import base64
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from fastapi import HTTPException
from pydantic import ValidationError
from python_multipart.multipart import Field, File, FormParser, parse_options_header

from app.http.errors import describe
from app.http.schemas import Box, JsonUpload
from models.errors import InputError, LimitError, NotAnImageError

MOST_PARTS = 32
PICTURE_FIELDS = ("image", "file")
_JSON_START = re.compile(rb"[\xef\xbb\xbf\xff\xfe\x00\s]{0,64}\{")
# No picture format starts with this much plain text.
_BASE64_START = re.compile(rb"(?i)data:[^,\n]{0,200},|[\w+/-]{48}")
_TO_STANDARD_BASE64 = bytes.maketrans(b"-_", b"+/")


@dataclass(frozen=True)
class Upload:
    """A picture's file, and the other fields of its form or JSON."""

    image: bytes
    proposals: Sequence[Sequence[float]] | None = None
    fields: Sequence[tuple[str, object]] = ()


def parse_upload(body: bytes, content_type: str, max_proposals: int) -> Upload:
    """The body decides its own kind, because clients often declare the wrong one."""
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if boundary and b"--" + boundary in body[:1024]:
        return _from_form(body, boundary)
    if _JSON_START.match(body):
        return _from_json(body, max_proposals)
    return Upload(_unwrapped(body))


def _from_form(body: bytes, boundary: bytes) -> Upload:
    parts = _form_parts(body, boundary)
    pictures = [contents for name, contents in parts if name in PICTURE_FIELDS]
    if not pictures:
        raise HTTPException(400, "The form has no field named 'image' or 'file'.")
    if len(pictures) > 1:
        raise HTTPException(400, "The form has several pictures; send one in each request.")
    fields = [(name, contents) for name, contents in parts if name not in PICTURE_FIELDS]
    return Upload(
        _unwrapped(pictures[0]), fields=[(k, v.decode(errors="replace")) for k, v in fields]
    )


def _form_parts(body: bytes, boundary: bytes) -> list[tuple[str, bytes]]:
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
    return [((part.field_name or b"").decode(errors="replace"), _contents(part)) for part in parts]


def _contents(part: Field | File) -> bytes:
    if isinstance(part, Field):
        return part.value or b""
    part.file_object.seek(0)
    return part.file_object.read()


def _from_json(body: bytes, max_proposals: int) -> Upload:
    too_many = LimitError(f"The request holds more than the limit of {max_proposals} proposals.")
    no_picture = NotAnImageError("This is JSON with no picture, which goes in 'image' as base64.")
    # Counted first: parsed, a body of tiny values would take many times its size in memory.
    if sum(map(body.count, b",[{")) > 6 * max_proposals + 64:
        raise too_many if b"proposals" in body else no_picture
    try:
        # Not strict, so that the line breaks of the `base64` command may stand unescaped.
        document = json.loads(body, strict=False)
    except (ValueError, RecursionError) as error:
        raise HTTPException(400, f"The JSON is malformed: {error}") from error
    if "image" not in document:
        raise no_picture
    try:
        upload = JsonUpload.model_validate(document)
    except ValidationError as error:
        raise InputError(describe(error.errors())) from error
    image = _from_base64(upload.image.encode(errors="replace"))
    fields = list((upload.model_extra or {}).items())
    if upload.proposals is None:
        return Upload(image, fields=fields)
    if len(upload.proposals) > max_proposals:
        raise too_many
    boxes = [[b.x1, b.y1, b.x2, b.y2] if isinstance(b, Box) else b for b in upload.proposals]
    return Upload(image, boxes, fields)


def _unwrapped(data: bytes) -> bytes:
    return _from_base64(data) if _BASE64_START.match(data) else data


def _from_base64(text: bytes) -> bytes:
    text = text.strip()
    if text.startswith((b"http://", b"https://")):
        raise HTTPException(400, "The service fetches no URL; send the picture itself, in base64.")
    if text[:5].lower() == b"data:":
        text = text.partition(b",")[2]
    if b"%" in text:  # Not `unquote`, which makes an object of each escape: gigabytes, at worst.
        for sign in b"+/=\r\n":
            text = text.replace(b"%%%02X" % sign, b"%c" % sign).replace(
                b"%%%02x" % sign, b"%c" % sign
            )
    text = text.translate(_TO_STANDARD_BASE64, delete=b" \t\r\n=")
    try:
        return base64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
    except ValueError as error:
        raise HTTPException(400, f"'image' is not base64 or a data URI: {error}") from error
