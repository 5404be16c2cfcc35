import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from models.pictures.decoding import decode
from tests.app.servers import in_thread, metric, raw_post, status_of, wait_until, with_backend
from tests.pictures import JPEG, blank_png

DEPTH = "streetpool_queue_depth"


class Gate:
    """A backend that waits to be opened, and counts the frames that reach it."""

    def __init__(self, backend):
        self.backend, self.batches, self.opened = backend, [], threading.Event()

    def __call__(self, frames):
        self.batches.append(len(frames))
        assert self.opened.wait(60)
        return self.backend(frames)


@pytest.fixture
def gate(detector):
    return Gate(detector.backend)


@pytest.fixture
def gated(detector, gate):
    return with_backend(detector, gate)


def test_full_queue_refuses_and_health_still_answers(gated, gate):
    with in_thread(gated, max_queue=2) as client, ThreadPoolExecutor() as executor:
        waiting = [executor.submit(client.post, "/detect", content=JPEG) for _ in range(2)]
        wait_until(lambda: metric(client, DEPTH) == 2)
        refused = client.post("/detect", content=JPEG + bytes(20_000_000))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert "queue of 2" in refused.json()["detail"]
        assert client.get("/healthz").is_success
        assert client.get("/readyz").is_success
        gate.opened.set()
        assert [each.result().status_code for each in waiting] == [200, 200]


@pytest.mark.parametrize(
    ("picture", "options"),
    [(blank_png(2000, 1900), ""), (JPEG, "?size=1920")],
    ids=["waiting for memory", "waiting for a thread"],
)
def test_light_request_passes_heavy_ones(detector, monkeypatch, picture, options):
    def decode_slowly(data, *limits):
        if data == picture:
            assert released.wait(60)
        return decode(small, *limits)

    released, small = threading.Event(), blank_png(64, 48)
    monkeypatch.setattr("app.http.service.decode", decode_slowly)
    with (
        in_thread(detector, max_megapixels=4, threads=2, max_batch=1) as client,
        ExitStack() as stack,
    ):
        stack.callback(released.set)
        for _ in range(20):
            length = f"Content-Length: {len(picture)}"
            stack.enter_context(raw_post(client, length, picture, f"/detect{options}"))
        wait_until(lambda: metric(client, DEPTH) == 20)
        assert client.post("/detect?size=192", content=small, timeout=30).is_success
        assert metric(client, DEPTH) == 20


def test_deadline(gated, gate):
    with in_thread(gated, request_timeout=0.3) as client:
        reply = client.post("/detect", content=JPEG)
        gate.opened.set()
    assert reply.status_code == 503
    assert "deadline of 0.3 s" in reply.json()["detail"]


def test_work_is_dropped_when_its_client_has_gone(gated, gate):
    with in_thread(gated) as client:
        with raw_post(client, f"Content-Length: {len(JPEG)}", JPEG, "/detect?tile=true&size=192"):
            wait_until(lambda: gate.batches)
        wait_until(lambda: metric(client, DEPTH) == 0)
        gate.opened.set()
    assert gate.batches == [1]


def test_stalled_upload(detector):
    with (
        in_thread(detector, upload_timeout=0.2) as client,
        raw_post(client, "Content-Length: 9999", b"half") as connection,
    ):
        assert status_of(connection) == 408


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ("Content-Length: 9999999999", b""),
        ("Content-Length: 2000000\r\nExpect: 100-continue", b""),
        ("Transfer-Encoding: chunked", b"ffffff\r\n" + bytes(1_100_000)),
    ],
    ids=["declared", "announced", "streamed"],
)
def test_large_body_is_refused_before_it_ends(detector, headers, body):
    with in_thread(detector, max_body_mb=1) as client, raw_post(client, headers, body) as socket:
        assert status_of(socket) == 413


def test_slow_upload_is_read_to_its_end_before_a_refusal(detector):
    def trickle():
        for _ in range(15):
            time.sleep(0.1)
            yield bytes(100_000)

    with in_thread(detector, api_key="key", upload_timeout=1) as client:
        reply = client.post("/detect", content=trickle())
    assert (reply.status_code, reply.headers.get("connection")) == (401, None)


def test_refusals_state_their_limit(detector):
    with in_thread(detector, max_body_mb=1, max_megapixels=1) as client:
        for body, limit in [
            (bytes(5_000_000), "1 MB"),
            (blank_png(1100, 1000), "1 megapixels"),
            (blank_png(3000, 1000), "1 megapixels"),
        ]:
            reply = client.post("/detect", content=body)
            assert reply.status_code == 413
            assert limit in reply.json()["detail"]


def test_uploads_share_a_memory_budget(gated, gate):
    with in_thread(gated, max_body_mb=1) as client, ThreadPoolExecutor(9) as executor:
        body = JPEG.ljust(2**20)
        waiting = [executor.submit(client.post, "/detect", content=body) for _ in range(8)]
        wait_until(lambda: metric(client, DEPTH) == 8)
        assert "large uploads" in client.post("/detect", content=body).json()["detail"]
        gate.opened.set()
        assert all(each.result().is_success for each in waiting)
        assert client.post("/detect", content=body).is_success


@pytest.mark.parametrize(("broken", "status", "ready"), [(False, 500, 200), (True, 503, 503)])
def test_readiness_tells_a_failed_frame_from_a_broken_model(detector, broken, status, ready):
    def backend(frames):
        if broken or frames[0].pixels.any():
            raise RuntimeError
        return detector.backend(frames)

    with in_thread(with_backend(detector, backend)) as client:
        reply = client.post("/detect", content=JPEG, headers={"connection": "close"})
        assert (reply.status_code, list(reply.json())) == (status, ["detail"])
        assert client.get("/readyz").status_code == ready
        assert client.head("/healthz").is_success


def test_128_clients_get_the_right_answer_or_a_503(client):
    def ask(_):
        start.wait()
        return client.post(route, content=JPEG)

    route, start = "/detect?size=192&min_score=0.05", threading.Barrier(128)
    expected = client.post(route, content=JPEG).json()
    assert expected["detections"]
    with ThreadPoolExecutor(128) as executor:
        replies = list(executor.map(ask, range(128)))
    for reply in replies:
        if reply.is_success:
            assert reply.json()["detections"] == expected["detections"]
        else:
            assert (reply.status_code, list(reply.json())) == (503, ["detail"])
    assert sum(reply.is_success for reply in replies) >= 64
