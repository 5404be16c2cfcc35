from contextlib import ExitStack
from importlib.metadata import version

import numpy as np
import pytest
import requests
from deepstack.core import DeepstackException, DeepstackObject

from models.backends import Prediction
from tests.app.servers import in_thread, raw_post, status_of, with_backend
from tests.pictures import JPEG, PEOPLE, overlaps, saved, street

ROUTE = "/v1/vision/detection"


def test_real_client_with_a_key(detector):
    with in_thread(detector, api_key="clé") as client:
        address = "127.0.0.1", client.base_url.port
        found = DeepstackObject(*address, api_key="clé", min_confidence=0.1).detect(JPEG)
        with pytest.raises(DeepstackException, match="401"):
            DeepstackObject(*address).detect(JPEG)
    assert {each["label"] for each in found} == {"person", "car"}
    boxes = [[each[side] for side in ("x_min", "y_min", "x_max", "y_max")] for each in found]
    assert {type(value) for box in boxes for value in box} == {int}
    assert overlaps(PEOPLE[3:], boxes).min() > 0.6


def test_request_shaped_like_frigates(detector):
    shapes = []

    def backend(frames):
        shapes.append(frames[0].pixels.shape)
        return detector.backend(frames)

    crop = saved(street().crop((448, 60, 768, 380)), "JPEG")
    with in_thread(with_backend(detector, backend)) as client:
        address = str(client.base_url.join(ROUTE))
        reply = requests.post(address, {"api_key": ""}, files={"image": crop}, timeout=60)
    assert shapes == [(320, 320, 3)]
    assert int(reply.headers["content-length"]) == len(reply.content)
    assert reply.json()["success"] is True
    confidences = [each["confidence"] for each in reply.json()["predictions"]]
    assert confidences == sorted(confidences, reverse=True)
    assert len(confidences) >= 2
    assert min(confidences) >= 0.4


@pytest.fixture
def car_park(detector):
    """A detector that proposes 120 cars and, least surely, one person; but keeps to its quota."""
    corners = np.array([(x, y) for x in range(0, 440, 40) for y in range(0, 440, 40)], float)
    boxes, logits = np.hstack([corners, corners + 30]), np.full((121, 2), -9.0)
    logits[:120, 1], logits[120, 0] = np.linspace(5, 3, 120), 2

    def backend(frames):
        kept = slice(frames[0].quota.most)
        return [Prediction(boxes[kept], logits[kept], boxes[kept], logits[kept])]

    return with_backend(detector, backend)


def test_only_a_request_like_frigates_is_capped_and_people_keep_their_places(car_park):
    with in_thread(car_park) as client:
        capped = client.post(ROUTE, files={"image": JPEG}).json()
        whole = client.post(ROUTE, data={"min_confidence": "0.1"}, files={"image": JPEG}).json()
    assert (len(whole["predictions"]), whole["warnings"]) == (121, [])
    assert whole["predictions"][-1]["label"] == "person"
    assert capped["predictions"] == whole["predictions"][:19] + whole["predictions"][-1:]
    assert "20 of 121" in capped["warnings"][0]


def test_jpeg_cut_short_comes_with_a_warning(client):
    reply = client.post(
        ROUTE, data={"maker": "ignored"}, files={"image": JPEG[:9999] + b"\xff\xd9"}
    )
    assert "cut short" in reply.json()["warnings"][0]


def test_what_blue_iris_and_agent_dvr_ask_first(detector):
    with in_thread(detector, api_key="key") as client:
        models = client.post("/v1/vision/custom/list").json()
        update = client.get("/v1/status/updateavailable").json()
    assert (models["success"], models["models"]) == (True, [])
    assert (update["success"], update["updateAvailable"]) == (True, False)
    assert "{major}.{minor}.{patch}".format(**update["current"]) in version("streetpool")


@pytest.fixture(scope="module")
def locked(detector):
    with in_thread(detector, api_key="key", max_body_mb=1, upload_timeout=60) as client:
        yield client


@pytest.mark.parametrize("order", [1, -1], ids=["key first", "key last"])
@pytest.mark.parametrize(("key", "status"), [("key", 200), ("ke", 401), ("", 401)])
def test_key_may_come_before_or_after_the_picture(locked, order, key, status):
    parts = [("api_key", (None, key)), ("image", JPEG)][::order]
    assert locked.post(ROUTE, files=parts).status_code == status


@pytest.mark.parametrize(
    "upload", [{"json": {"image": "é"}}, {"files": {"image": JPEG}}], ids=["JSON", "form"]
)
def test_nothing_is_parsed_without_the_key(locked, upload, monkeypatch):
    monkeypatch.setattr("app.http.service.parse_upload", None)
    assert locked.post(ROUTE, **upload).status_code == 401


def test_stalled_uploads_without_the_key_crowd_out_only_each_other(locked):
    headers = f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {2**20}"
    with ExitStack() as stack:
        stalled = [
            stack.enter_context(raw_post(locked, headers, bytes(2**20 - 1), ROUTE))
            for _ in range(9)
        ]
        for order in (1, -1):
            parts = [("api_key", (None, "key")), ("image", JPEG)][::order]
            assert locked.post(ROUTE, files=parts).is_success
        for connection in stalled:
            connection.sendall(b"\0")
        statuses = [status_of(connection) for connection in stalled]
    assert statuses.count(503) >= 8


@pytest.mark.parametrize(
    ("route", "image", "confidence", "cause"),
    [
        (ROUTE, b"junk", "", "not a picture"),
        (ROUTE, JPEG, "high", "min_confidence"),
        (ROUTE, JPEG, "45", "min_confidence"),
        ("/v1/vision/face", JPEG, "", "Not Found"),
    ],
    ids=["junk", "word", "percentage", "other route"],
)
def test_errors_keep_to_the_protocol(client, route, image, confidence, cause):
    reply = client.post(route, data={"min_confidence": confidence}, files={"image": image})
    assert reply.is_client_error
    assert reply.json()["success"] is False
    assert cause in reply.json()["error"]
