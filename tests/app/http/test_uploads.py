"""The upload's parsers, without a server."""

import base64
import json
import random
from contextlib import suppress

import httpx
import pytest
from fastapi import HTTPException
from hypothesis import given, settings
from hypothesis import strategies as st

from app.http.keys import key_in_form
from app.http.schemas import PictureOptions
from app.http.uploads import parse_upload
from models.errors import InputError

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)
PIECES = st.sampled_from([b"\r\n", b"--", b"\r\n--", b"\xff", b"{", b"a", b"\0", b"name="])
FILES = st.lists(PIECES).map(lambda pieces: b"\xff\xd8" + b"".join(pieces))


def form(image, **fields):
    request = httpx.Request("POST", "http://localhost", data=fields, files={"image": image})
    return request.read(), request.headers["content-type"]


@SEEDED
@given(FILES, st.text())
def test_form_gives_back_what_went_in(image, key):
    body, kind = form(image, api_key=key)
    upload = parse_upload(body, kind, 9)
    assert (upload.image, upload.fields) == (image, [("api_key", key)])
    assert key_in_form(body) == key.encode()


@SEEDED
@given(FILES, st.sampled_from([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes]))
def test_json_gives_back_what_went_in(image, encode):
    upload = parse_upload(json.dumps({"image": encode(image).decode(), "size": 9}).encode(), "", 9)
    assert (upload.image, upload.fields) == (image, [("size", 9)])


@pytest.mark.parametrize(
    ("edge", "key"),
    [
        (b"form-data; name=api_key\r\nContent-Type: text/plain\r\n\r\nsecret\r\n--b", b"secret"),
        (b'form-data; name="api_key"\r\n\r\nsecr', None),
        (b'form-data; name="image"; filename="api_key"\r\n\r\nsecret\r\n--b', None),
    ],
)
def test_key_is_a_whole_field_of_that_name(edge, key):
    assert key_in_form(edge) == key


def test_mutated_body_is_an_upload_or_a_named_fault():
    document = {
        "image": "data:,%2B/8=",
        "labels": ["car"],
        "proposals": [[1, 2, 3, 4]],
        "tile": True,
    }
    body, kind = form(b"\xff\xd8", style="blur", min_score="0.5")
    boundary = kind.partition("=")[2]
    bodies = [body.replace(boundary.encode(), b"b"), json.dumps(document).encode()]
    rng, accepted = random.Random(0), 0
    for _ in range(2000):
        body = bytearray(rng.choice(bodies))
        at = rng.randrange(len(body))
        piece = rng.choice([rng.randbytes(1), b"", b"\\ud800", b"null", b"[]", b"1e999", b"\r\n"])
        body[at : at + rng.randrange(6)] = piece
        with suppress(HTTPException, InputError):
            PictureOptions.read(
                parse_upload(bytes(body), "multipart/form-data; boundary=b", 9).fields
            )
            accepted += 1
    assert 0 < accepted < 1000
