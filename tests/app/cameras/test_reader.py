import itertools
import threading
import time
from contextlib import contextmanager

import pytest

from app.cameras import reader as reading
from app.cameras.decoding import Decoder, Shot
from app.cameras.reader import Outage, Reader
from app.cameras.sources import Source
from models.errors import InputError
from tests.app.cameras.programs import mjpeg_camera
from tests.app.cameras.scenes import SIZE, save, scene, there_and_back
from tests.app.servers import free_port
from tests.pictures import saved


@contextmanager
def reading_from(source, fps=10):
    """Yield a function that returns the next item of a kind for which a condition holds."""
    with Reader(source, fps) as reader:
        items, deadline = iter(reader), threading.Timer(60, reader.stop)
        deadline.start()
        try:
            yield lambda kind, holds=bool: next(
                each for each in items if isinstance(each, kind) and holds(each)
            )
        finally:
            deadline.cancel()


@pytest.mark.parametrize(
    ("url", "opened", "shown"),
    [
        ("RTSP://cam/a", "rtsp://cam/a", "rtsp://cam"),
        ("rtsp://u:p@s/s%@cam:554/a", "rtsp://u:p%40s%2Fs%25@cam:554/a", "rtsp://cam:554"),
        ("rtsp://u:p%40ss@cam/a", "rtsp://u:p%40ss@cam/a", "rtsp://cam"),
        ("rtsp://u:100%ab@cam/a", "rtsp://u:100%25ab@cam/a", "rtsp://cam"),
        ("rtsp://u@x.org:12/3@[::1]/a", "rtsp://u%40x.org:12%2F3@[::1]/a", "rtsp://[::1]"),
        ("http://cam/a@b?password=x", "http://cam/a@b?password=x", "http://cam"),
    ],
)
def test_url_is_encoded_and_shown_without_secrets(url, opened, shown):
    source = Source.of_url(url)
    assert (source.location, source.name) == (opened, shown)
    assert "location" not in repr(source)


@pytest.mark.parametrize("url", ["ftp://u:secret@cam", "rtsp://u:secret/a", "rtsp://u:secret@"])
def test_bad_url_is_not_quoted(url):
    with pytest.raises(InputError) as refusal:
        Source.of_url(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("frames", [1, 6])
def test_file_loops_no_faster_than_real_time(tmp_path, frames):
    clip = save(tmp_path / "a.mp4", there_and_back()[:frames], preset="medium")
    with reading_from(Source.of_file(clip), fps=100) as following:
        items = [following(Shot | Outage) for _ in range(15)]
    assert all(isinstance(each, Shot) for each in items)
    assert items[-1].time - items[0].time > 0.9


def test_fps_is_a_ceiling(walk):
    with reading_from(Source.of_file(walk), fps=3) as following:
        began = time.monotonic()
        for _ in range(4):
            following(Shot)
    assert time.monotonic() - began > 0.9


def test_slow_caller_gets_the_newest_picture_and_decodes_no_backlog(walk, monkeypatch):
    decoded, decode = [], Decoder.decode
    monkeypatch.setattr(Decoder, "decode", lambda *a: decoded.append(a) or decode(*a))
    with reading_from(Source.of_file(walk)) as following:
        first = following(Shot)
        time.sleep(3.5)
        decoded.clear()
        assert following(Shot).time > first.time + 2
    assert len(decoded) <= 21


def test_refusing_camera_is_retried_ever_more_slowly(monkeypatch):
    monkeypatch.setattr(reading, "FIRST_PAUSE", 0.05)
    began = time.monotonic()
    with reading_from(Source.of_url(f"rtsp://127.0.0.1:{free_port()}/a")) as following:
        assert all("refused" in following(Outage).error for _ in range(5))
    assert time.monotonic() - began > 0.05 + 0.1 + 0.2 + 0.4


def test_mjpeg_with_a_password_a_damaged_picture_and_a_change_of_size():
    small, large = saved(scene(60), "JPEG"), saved(scene(60, (640, 360)), "JPEG")
    pictures = [*[small] * 5, b"damaged", *[large] * 5]
    with mjpeg_camera(pictures) as url, reading_from(Source.of_url(url), 20) as following:
        following(Shot, lambda shot: shot.render().size == SIZE)
        following(Shot, lambda shot: shot.render().size == (640, 360))


def test_data_without_pictures_is_an_outage():
    pictures = [saved(scene(60), "JPEG"), *[b"damaged"] * 999]
    with mjpeg_camera(pictures) as url, reading_from(Source.of_url(url, 0.5)) as following:
        following(Outage, lambda outage: "no picture" in outage.error)


def test_rtsp_through_a_stall_and_a_restart(media_server, walk):
    with media_server.showing("a", walk) as url, reading_from(Source.of_url(url, 2)) as following:
        assert following(Shot).render().size == SIZE
        with media_server.frozen():
            following(Outage)
            assert "sent nothing for 2 s" in following(Outage).error
        following(Shot)
        media_server.kill()
        following(Outage)
        media_server.start()
        following(Shot)


def test_wrong_password_is_named_and_not_shown(media_server):
    with reading_from(Source.of_url(media_server.url("a", "wr@ng"))) as following:
        error = following(Outage).error
    assert "password" in error
    assert "wr" not in error


def test_hls_segments_are_played_and_not_skipped(media_server, walk):
    source = Source.of_url(media_server.hls_url("a"))
    with media_server.showing("a", walk), reading_from(source) as following:
        times = [following(Shot).time for _ in range(25)]
    # Taking only the last picture of each one-second segment would make every step a second.
    assert sorted(b - a for a, b in itertools.pairwise(times))[12] < 0.6
