from dataclasses import replace

import pytest
import requests
from deepstack.core import DeepstackException, DeepstackObject

from tests.app.servers import in_thread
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

    def engine(frames):
        shapes.append(frames[0].pixels.shape)
        return detector.backend(frames)

    crop = saved(street().crop((448, 60, 768, 380)), "JPEG")
    with in_thread(replace(detector, backend=engine)) as client:
        address = str(client.base_url.join(ROUTE))
        reply = requests.post(address, {"api_key": ""}, files={"image": crop}, timeout=60)
    assert shapes == [(320, 320, 3)]
    assert int(reply.headers["content-length"]) == len(reply.content)
    assert reply.json()["success"] is True
    confidences = [each["confidence"] for each in reply.json()["predictions"]]
    assert confidences == sorted(confidences, reverse=True)
    assert len(confidences) >= 2
    assert min(confidences) >= 0.4


def test_at_most_twenty_boxes(client):
    crowd = street()
    for i in range(30):
        crowd.paste(crowd.crop((620, 240, 700, 360)), (i % 7 * 80, i // 7 * 120))
    reply = client.post(ROUTE, data={"min_confidence": "0"}, files={"image": saved(crowd, "BMP")})
    assert len(reply.json()["predictions"]) == 20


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
