import io
from contextlib import suppress
from fractions import Fraction

import av
import pytest
from PIL import Image

from app.media.video import open_video, record
from tests.app.media.clips import beep, encoded, greys, played


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "clip.mp4"


def copy(data, out):
    (source := out.parents[1] / "source").write_bytes(data)
    with open_video(source) as video, record(out, video.rate, video) as add:
        for frame in video:
            add(frame.time, frame.render())


def test_colours_are_tagged_and_true(out):
    with record(out, Fraction(10)) as add:
        add(0, Image.new("RGB", (1280, 16), (200, 30, 30)))
    with av.open(out) as container:
        frame = next(container.decode(video=0))
    tags = frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range
    assert tags == (1, 1, 1, 1)
    assert frame.to_image().getpixel((9, 9)) == pytest.approx((200, 30, 30), abs=4)


def test_odd_and_changing_sizes_keep_their_shape(out):
    with record(out, Fraction(10)) as add:
        add(0, Image.new("RGB", (63, 31), "white"))
        add(2.5, Image.new("RGB", (16, 16), "white"))
    (_, first), (time, second) = played(out)
    assert (first.size, time) == ((64, 32), 2.5)
    assert second.convert("L").point(lambda grey: grey > 128).getbbox() == (16, 0, 48, 32)


@pytest.mark.parametrize(
    ("format", "codec"),
    [
        ("mp4", "aac"),
        ("mpegts", "aac"),
        ("mov", "pcm_alaw"),
        ("matroska", "pcm_s16le"),
        ("matroska", "libopus"),
    ],
)
def test_sound_is_kept_in_step(out, format, codec):
    copy(encoded(greys(12), format, sound=(codec, 0.5)), out)
    assert beep(out) == pytest.approx((0.5, 1.2), abs=0.03)
    assert [time for time, _ in played(out)] == pytest.approx([i / 10 for i in range(12)])


def test_sound_goes_on_when_the_clock_restarts(out):
    copy(2 * encoded(greys(12), "mpegts", sound=("aac", 0.5)), out)
    assert beep(out) == pytest.approx((0.5, 2.4), abs=0.25)


def test_sound_that_came_in_bursts(out):
    """A recorder stamps a camera's packets as they arrive: here, five at nearly one time."""
    file = io.BytesIO()
    with av.open(file, "w", "nut") as container:
        video = container.add_stream("mpeg4", 10, width=64, height=48)
        sound = container.add_stream("pcm_s16le", 8000, layout="mono")
        container.mux(video.encode(av.VideoFrame.from_image(greys(1)[0])))
        for i in range(20):
            packet = av.Packet(b"\x00\x40" * 400)
            packet.stream, packet.time_base = sound, Fraction(1, 8000)
            packet.pts = packet.dts = i // 5 * 2000 + i % 5 * 10
            container.mux(packet)
    copy(file.getvalue(), out)
    assert beep(out) == pytest.approx((0, 1), abs=0.03)


def test_metadata_is_dropped(out):
    def setup(stream):
        stream.container.metadata.update(title="secret", location="+48.8577+002.2950/")

    data = encoded(greys(2), sound=("aac", 0), setup=setup)
    copy(data, out)
    assert all(each in data and each not in out.read_bytes() for each in (b"secret", b"loci"))


@pytest.mark.parametrize(
    ("stop", "keep", "frames"),
    [(KeyboardInterrupt, True, 3), (KeyboardInterrupt, False, 0), (ValueError, True, 0)],
)
def test_stopping_leaves_a_playable_file_or_none(out, stop, keep, frames):
    with suppress(stop), record(out, Fraction(10), keep_interrupted=keep) as add:
        for i, image in enumerate(greys(3)):
            add(i / 10, image)
        raise stop
    assert [len(played(each)) for each in out.parent.iterdir()] == ([frames] if frames else [])
