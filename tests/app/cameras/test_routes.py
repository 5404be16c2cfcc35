import csv
import io
import time
from datetime import datetime

import pytest
from PIL import Image

from app.http.server import create_app
from app.settings import Settings
from models.errors import InputError
from tests.app.cameras.scenes import GATE, SIZE
from tests.app.cameras.setups import configure, first_event, status
from tests.app.servers import free_port, in_thread, metric
from tests.pictures import JPEG

PRIVATE = ["/cameras", "/cameras/yard/picture", "/cameras/yard/counts", "/events"]
FORMULA = '=1+1,"a"'


@pytest.fixture(scope="module")
def live(tmp_path_factory, walk, blocks):
    cameras = {
        "yard": {"url": walk, "lines": {"gate": GATE, FORMULA: GATE}},
        "dead": f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/a",
    }
    with in_thread(blocks, cameras=configure(tmp_path_factory.mktemp("live"), cameras)) as client:
        client.crossing = first_event(client, place="gate", direction="in")
        yield client


def test_dead_camera_is_described_and_harms_nothing(live):
    assert status(live)["online"]
    assert status(live)["lines"]["gate"] == GATE
    assert not status(live, "dead")["online"]
    assert "refused" in status(live, "dead")["error"]
    assert live.get("/cameras/dead/picture").status_code == 503
    assert {row["in"] for row in live.get("/cameras/dead/counts?from=9&to=99").json()} == {None}
    assert live.post("/detect", content=JPEG).is_success


@pytest.mark.parametrize("style", ["boxes", "tracks", "plain", "blur"])
def test_picture(live, style):
    reply = live.get("/cameras/yard/picture", params={"style": style})
    image = Image.open(io.BytesIO(reply.content))
    assert (image.size, reply.headers["cache-control"]) == (SIZE, "no-store")
    is_drawn_on = image.convert("HSV").getextrema()[1][1] > 100
    assert is_drawn_on == (style in ("boxes", "tracks"))


def test_counts_hold_a_reported_event_in_the_running_interval(live):
    rows = live.get("/cameras/yard/counts").json()
    assert sum(row["in"] or 0 for row in rows if row["place"] == "gate") >= 1
    assert datetime.fromisoformat(rows[-1]["end"]).timestamp() <= time.time()
    # The offset's + is not encoded, as when it is typed.
    since = live.get(f"/cameras/yard/counts?from={live.crossing['time']}&format=csv").text
    header, gate, formula, *_ = csv.reader(io.StringIO(since))
    assert header == list(rows[0])
    assert (gate[0], gate[2], formula[2]) == (live.crossing["time"], "gate", f"'{FORMULA}")
    assert int(gate[4]) >= 1


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("/cameras/nowhere/picture", 404),
        ("/cameras/yard/picture?style=sepia", 422),
        ("/cameras/yard/counts?from=yesterday", 422),
        ("/cameras/yard/counts?from=9&to=1", 422),
        ("/cameras/yard/counts?every=0", 422),
        ("/cameras/yard/counts?from=0", 413),
        ("/events?camera=nowhere", 404),
    ],
)
def test_bad_request_is_explained(live, path, code):
    reply = live.get(path)
    assert (reply.status_code, bool(reply.json()["detail"])) == (code, True)


def test_listener_gets_what_it_missed(live):
    assert first_event(live, {"Last-Event-ID": str(live.crossing["id"] - 1)}) == live.crossing
    assert first_event(live, params={"camera": "dead", "recent": 1})["kind"] == "lost"


def test_metrics(live):
    assert metric(live, 'streetpool_camera_online{camera="yard"}') == 1
    crossings = 'camera="yard",direction="in",kind="crossed",label="pedestrian",place="gate"'
    assert metric(live, f"streetpool_camera_events_total{{{crossings}}}") >= 1
    assert 'streetpool_camera_online{camera="dead"} 0' in live.get("/metrics").text


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "http://other.example"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_foreign_page_reads_nothing(live, headers):
    assert {live.get(path, headers=headers).status_code for path in [*PRIVATE, "/metrics"]} == {403}


def test_other_addresses_need_a_key(tmp_path, walk, blocks):
    with pytest.raises(InputError, match="STREETPOOL_API_KEY"):
        create_app(Settings(host="0.0.0.0", cameras=configure(tmp_path, {"yard": walk})), blocks)


def test_key_guards_all_that_cameras_tell_and_no_listener_delays_the_end(tmp_path, walk, blocks):
    config = configure(tmp_path, {"yard": walk})
    with in_thread(blocks, cameras=config, api_key="key", shutdown_timeout=600) as client:
        assert {client.get(path).status_code for path in PRIVATE} == {401}
        assert "yard" not in client.get("/metrics").text
        client.headers.update({"X-API-Key": "key", "Host": "recorder.example"})
        assert "yard" in client.get("/metrics").text
        with client.stream("GET", "/events") as reply:
            client.server.should_exit = True
            client.thread.join(60)
            assert not client.thread.is_alive()
            assert reply.read()


def test_service_without_cameras(client):
    assert client.get("/cameras").json() == []
    assert "--cameras" in client.get("/events").json()["detail"]
