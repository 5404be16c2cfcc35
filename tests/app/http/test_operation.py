import logging
import mimetypes
import re

import pytest

from tests.app.servers import in_thread, metric, wait_until
from tests.pictures import JPEG

KEY = "s3cret-key"


@pytest.mark.parametrize(
    "route", ["/detect", "/detect/image", "/demo/explain", "/v1/vision/detection"]
)
def test_every_detection_route_asks_for_the_key(detector, route):
    with in_thread(detector, api_key=KEY) as client:
        for headers, status in [
            ({}, 401),
            ({"X-API-Key": KEY[:-1]}, 401),
            ({"X-API-Key": "é".encode()}, 401),
            ({"X-API-Key": KEY}, 200),
            ({"Authorization": f"Bearer {KEY}"}, 200),
        ]:
            assert client.post(route, content=JPEG, headers=headers).status_code == status
        assert all(client.get(each).is_success for each in ("/", "/readyz", "/metrics"))


def test_one_log_line_a_request_and_no_key_in_it(detector, caplog):
    with caplog.at_level(logging.INFO, "app"), in_thread(detector, api_key=KEY) as client:
        client.post(f"/detect?key={KEY}", content=JPEG, headers={"X-API-Key": KEY})
        client.get("/a%0Aforged")
    lines = [record.getMessage() for record in caplog.records if record.name.startswith("app")]
    assert [line.split()[1:4] for line in lines] == [
        ["POST", "/detect", "422"],
        ["GET", "/a%0Aforged", "404"],
    ]
    assert KEY not in "".join(lines)


def test_metrics(detector, sample_detections):
    with in_thread(detector) as client:
        client.post("/detect", content=JPEG)
        client.get("/no-such-page")
        wait_until(lambda: metric(client, 'streetpool_requests_total{route="other",status="404"}'))
        assert metric(client, 'streetpool_requests_total{route="/detect",status="200"}') == 1
        for stage in ("decode", "detect"):
            assert metric(client, f'streetpool_stage_seconds_count{{stage="{stage}"}}') == 1
        cars = sum(each.label == "car" for each in sample_detections)
        assert metric(client, 'streetpool_detections_total{label="car"}') == cars


def test_cors_is_off_unless_configured(client, detector):
    def allowed(client, origin):
        reply = client.post("/detect", headers={"Origin": origin})
        return reply.headers.get("access-control-allow-origin") == origin

    assert not allowed(client, "https://a.example")
    with in_thread(detector, cors_origins="https://a.example, https://b.example") as opened:
        assert allowed(opened, "https://b.example")
        assert not allowed(opened, "https://c.example")


@pytest.mark.parametrize("page", ["/", "/docs"])
def test_pages_need_no_other_host(client, page):
    addresses = re.findall(r'(?:src|href)="(?!data:)([^"]+)"', client.get(page).text)
    assert len(addresses) >= 3
    for address in addresses:
        assert "//" not in address
        assert client.get(address).is_success


def test_scripts_keep_their_type_whatever_the_system_says(detector):
    mimetypes.add_type("text/plain", ".js")
    with in_thread(detector) as client:
        assert "text/javascript" in client.get("/demo/static/js/api.js").headers["content-type"]


def test_model_describes_itself(client, detector):
    assert client.get("/model").json() == {
        "name": "small",
        "classes": ["pedestrian", "car"],
        "threshold": detector.threshold,
        "device": "cpu",
        "runtime": detector.runtime,
    }
