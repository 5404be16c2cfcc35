import base64
import io
import json
import random
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from PIL import Image
from schemathesis import GenerationMode
from schemathesis.specs.openapi import checks

from app.http.schemas import PictureOptions, plain
from app.media import blur, privacy
from app.media.drawing import as_jpeg
from app.settings import Settings
from tests.app.servers import in_thread
from tests.pictures import JPEG, PEOPLE, oriented, overlaps, saved, street

TEXT = base64.b64encode(JPEG).decode()
WRAPPED = base64.encodebytes(JPEG).decode()
FORM = {"content-type": "multipart/form-data; boundary=b"}


def corners(reply):
    return [list(each["box"].values()) for each in reply.json()["detections"]]


def test_reply(client, sample_detections):
    reply = client.post("/detect", content=JPEG).json()
    assert set(reply.pop("timing_ms")) == {"decode", "detect"}
    assert reply == {
        "image": {"width": 768, "height": 576},
        "model": "small",
        "detections": [plain(each) for each in sample_detections],
        "warnings": [],
    }


UPLOADS = {
    "field image": {"files": {"image": ("a.jpg", JPEG, "image/jpeg")}},
    "field file, misnamed": {"files": {"file": ('../"é".txt', JPEG, "text/html")}},
    "field without a file name": {"files": {"image": (None, JPEG)}},
    "data URI in a field": {"files": {"image": (None, f"data:image/jpeg;base64,{TEXT}")}},
    **{
        f"raw as {kind}": {"content": JPEG, "headers": {"content-type": kind}}
        for kind in ("application/x-www-form-urlencoded", "application/json", *FORM.values())
    },
    "chunked": {"content": [JPEG[:999], JPEG[999:]]},
    "base64": {"json": {"image": TEXT}},
    "base64 in lines": {"json": {"image": WRAPPED.replace("\n", "\r\n")}},
    "base64 in unescaped lines": {"content": f'{{"image": "{WRAPPED}"}}'},
    "URL-safe base64": {"json": {"image": base64.urlsafe_b64encode(JPEG).decode().rstrip("=")}},
    "data URI": {"json": {"image": f"data:image/png;base64,{TEXT}"}},
    "escaped data URI": {"json": {"image": f"data:;base64,{quote(TEXT, '')}"}},
    "bare base64": {"content": WRAPPED},
    "base64 in a field": {"files": {"image": (None, TEXT)}},
    "JSON from PowerShell": {"content": json.dumps({"image": TEXT}).encode("utf-16")},
}


@pytest.mark.parametrize("upload", UPLOADS.values(), ids=UPLOADS)
def test_every_way_to_upload(client, sample_detections, upload):
    assert corners(client.post("/detect", **upload)) == [list(d.box) for d in sample_detections]


@pytest.mark.parametrize("orientation", range(2, 9))
def test_turned_photo_gives_the_same_boxes(client, orientation):
    turned = client.post("/detect", content=oriented(street(), orientation, "TIFF"))
    assert turned.json()["image"] == {"width": 768, "height": 576}
    assert corners(turned) == corners(client.post("/detect", content=saved(street(), "BMP")))


def test_jpeg_cut_short_is_read_with_a_warning(client):
    reply = client.post("/detect", content=JPEG[: len(JPEG) * 3 // 4])
    assert "cut short" in reply.json()["warnings"][0]
    assert "cut short" in client.post("/detect/image", content=JPEG[:-999]).headers["x-warning"]
    assert overlaps(PEOPLE[3:], corners(reply)).min() > 0.5


def sending(place, options):
    return {
        "query": {"content": JPEG, "params": options},
        "form": {"files": {"image": JPEG}, "data": options},
        "JSON": {"json": {"image": TEXT} | options},
    }[place]


@pytest.mark.parametrize("place", ["query", "form", "JSON"])
def test_options_reach_the_detector(client, detector, place):
    options = {"min_score": 0.01, "labels": ["car"], "max_detections": 2, "size": 480, "tile": True}
    reply = client.post("/detect", **sending(place, options))
    assert corners(reply) == [list(each.box) for each in detector(JPEG, **options)]


def test_cap_that_cuts_objects_off_says_so(client):
    cut = {"content": JPEG, "params": {"max_detections": 1}}
    assert "max_detections" in client.post("/detect", **cut).json()["warnings"][0]
    assert "max_detections" in client.post("/detect/image", **cut).headers["x-warning"]


def test_person_means_pedestrian(client):
    found = client.post("/detect?labels=Person", content=JPEG).json()["detections"]
    assert {each["label"] for each in found} == {"pedestrian"}


def test_every_route_follows_the_models_own_classes(detector):
    classes = ("road user", "véhicule")
    renamed = replace(detector, spec=replace(detector.spec, classes=classes))
    with in_thread(renamed) as client:
        assert client.get("/model").json()["classes"] == list(classes)
        found = client.post("/detect?labels=road user", content=JPEG).json()["detections"]
        assert {each["label"] for each in found} == {"road user"}
        assert client.post("/detect?labels=car", content=JPEG).status_code == 422
        form = {"files": {"image": JPEG}, "data": {"min_confidence": 0.1}}
        rows = client.post("/v1/vision/detection", **form).json()["predictions"]
        assert {each["label"] for each in rows} == set(classes)
        for style in ("boxes", "blur"):
            assert client.post(f"/detect/image?style={style}", content=JPEG).is_success


def test_blank_field_is_the_default(client, sample_detections):
    reply = client.post("/detect", **sending("form", {"min_score": "", "labels": " "}))
    assert len(corners(reply)) == len(sample_detections)


def test_proposals_as_lists_or_as_boxes(client):
    proposals = [PEOPLE[3], dict(zip(("x1", "y1", "x2", "y2"), PEOPLE[4], strict=True))]
    found = corners(client.post("/detect", json={"image": TEXT, "proposals": proposals}))
    assert len(found) == 2
    assert overlaps(PEOPLE[3:], found).min() > 0.6


@pytest.mark.parametrize("route", ["/detect", "/detect/image"])
@pytest.mark.parametrize(
    ("upload", "status", "cause"),
    [
        ({}, 400, "empty"),
        ({"content": "<html>404</html>"}, 415, "HTML"),
        ({"content": JPEG[:300]}, 400, "cut short"),
        ({"files": {"photo": JPEG}}, 400, "'image' or 'file'"),
        ({"files": [("image", JPEG)] * 2}, 400, "several pictures"),
        ({"files": [("a", b"")] * 99}, 413, "32 parts"),
        ({"content": b"--b\r\nContent-Disposition: form-da", "headers": FORM}, 400, "cut short"),
        ({"content": '{"image": '}, 400, "JSON is malformed"),
        ({"json": {"picture": TEXT}}, 415, "JSON with no picture"),
        ({"json": {"annotations": [{}] * 9999}}, 415, "JSON with no picture"),
        ({"content": "data: photos\nnames: [car]"}, 415, "text, not a picture"),
        ({"files": {"image": '{"images": []}'}}, 415, "text, not a picture"),
        ({"json": {"image": "é?"}}, 400, "not base64"),
        ({"json": {"image": "http://127.0.0.1/a.jpg"}}, 400, "fetches no URL"),
        ({"json": {"image": TEXT, "proposals": [[9, 9, 1, 1]]}}, 422, "Proposal 0"),
        ({"json": {"image": TEXT, "proposals": [[1, 1, 9, 9]] * 2001}}, 413, "2000 proposals"),
        ({"content": JPEG, "params": {"min_score": "nan"}}, 422, "min_score"),
        ({"content": JPEG, "params": {"labels": "bus"}}, 422, "pedestrian, car"),
        ({"content": JPEG, "params": {"size": 4000}}, 422, "limit is 1920"),
        ({"content": JPEG, "params": {"minscore": 1}}, 422, "minscore"),
        ({"files": {"image": JPEG}, "data": {"stlye": "blur"}}, 422, "stlye: There is no such"),
        ({"json": {"image": TEXT, "stlye": "blur"}}, 422, "stlye: There is no such"),
        ({"json": {"image": TEXT, "labels": [7]}}, 422, "labels"),
        ({"json": {"image": TEXT, "size": 320}, "params": {"size": 640}}, 422, "given twice"),
        ({"files": {"image": JPEG}, "data": {"labels": "car," * 9999}}, 413, "4096 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusal_names_its_cause(client, route, upload, status, cause):
    reply = client.post(route, **upload)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def picture_from(client, style, most=100):
    data = oriented(street(), 6, quality=98, comment="secret", xmp=b"secret", icc_profile=b"secret")
    reply = client.post(
        "/detect/image", content=data, params={"style": style, "max_detections": most}
    )
    image = Image.open(io.BytesIO(reply.content))
    assert (reply.headers["content-type"], image.size) == ("image/jpeg", (768, 576))
    assert b"secret" not in reply.content
    assert not image.getexif()
    return image


def detail(image, box):
    return np.square(np.diff(np.asarray(image.convert("L").crop(box), float))).mean()


def test_boxes_are_drawn(client):
    red, green, blue = np.asarray(picture_from(client, "boxes").crop((620, 270, 640, 330))).T
    assert ((red > 200) & (green > 160) & (blue < 150)).any(0).all()


@pytest.mark.parametrize("place", ["form", "JSON"])
def test_blur_may_be_asked_for_in_the_body(client, place):
    reply = client.post("/detect/image", **sending(place, {"style": "blur"}))
    assert (
        detail(Image.open(io.BytesIO(reply.content)), PEOPLE[3]) < detail(street(), PEOPLE[3]) / 6
    )
    assert client.post("/detect", **sending(place, {"style": "blur"})).status_code == 422


def test_blur_searches_with_the_cautious_defaults():
    size_wh = 3840, 2160
    options = PictureOptions(style="blur", max_detections=1)
    assert options.search(size_wh, None, Settings()) == privacy.search_options(size_wh)
    options = PictureOptions(style="blur", min_score=0.5, tile=False)
    asked = options.search(size_wh, None, Settings(max_size=320))
    assert (asked.min_score, asked.tile, asked.size) == (0.5, False, 320)


def test_blur_is_that_of_the_library(client, detector):
    expected = as_jpeg(blur(JPEG, detector))
    assert client.post("/detect/image?style=blur", content=JPEG).content == expected


def test_blur_hides_everyone_and_nothing_else(client):
    blurred, wall = picture_from(client, "blur", most=1), (330, 30, 560, 80)
    for person in PEOPLE:
        assert detail(blurred, person) < detail(street(), person) / 6
    assert detail(blurred, wall) > 0.8 * detail(street(), wall)


def test_mutated_uploads_never_fail_the_service(client):
    rng, small = random.Random(0), street().resize((64, 48))
    files = [saved(small, kind) for kind in ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIF")]
    statuses = set()
    for _ in range(200):
        head = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
        body = bytearray(head + rng.choice(files) + b"\r\n--b--\r\n")
        for _ in range(rng.randrange(1, 4)):
            body[int(len(body) * rng.random() ** 2)] = rng.randrange(256)
        reply = client.post("/detect?size=32", content=bytes(body), headers=FORM)
        statuses.add(reply.status_code)
    assert {200, 400} <= statuses <= {200, 400, 413, 415}


@pytest.mark.parametrize("mode", GenerationMode)
def test_service_keeps_to_its_openapi_document(client, mode):
    schema = schemathesis.openapi.from_url(str(client.base_url.join("/openapi.json")))
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) == 13
    wanted = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    quiet = {"deadline": None, "suppress_health_check": list(HealthCheck)}

    for operation in operations:
        if operation.body or mode is GenerationMode.POSITIVE:

            @settings(derandomize=True, database=None, max_examples=25, **quiet)
            @given(operation.as_strategy(generation_mode=mode))
            def check(case):
                case.call_and_validate(checks=wanted, timeout=30)

            check()
