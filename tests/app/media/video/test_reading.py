import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from app.media.video import open_video
from models import InputError
from tests.app.media.clips import encoded, greys, noises, write
from tests.pictures import street


@pytest.fixture
def read(tmp_path):
    def read(data, into=None):
        (tmp_path / "clip").write_bytes(data)
        frames = [] if into is None else into
        with open_video(tmp_path / "clip") as video:
            frames += [(frame.time, frame.render()) for frame in video]
        return frames

    return read


def times(frames):
    return [round(time, 3) for time, _ in frames]


def tenths(count):
    return [i / 10 for i in range(count)]


@pytest.mark.parametrize(
    ("format", "codec"),
    [
        *((each, "h264") for each in ("mp4", "matroska", "avi", "mpegts", "flv", "h264")),
        *(("avi", "mjpeg"), ("avi", "mpeg4"), ("mpeg", "mpeg2video"), ("asf", "wmv2")),
    ],
)
def test_frames_come_in_order_with_their_times(read, format, codec):
    frames = read(encoded(greys(10), format, codec))
    assert times(frames) == tenths(10)
    assert [round(image.getpixel((9, 9))[1] / 20) for _, image in frames] == list(range(10))


def test_b_frames_that_were_numbered_in_the_order_of_decoding(read):
    file = io.BytesIO()
    with av.open(io.BytesIO(encoded(greys(9)))) as source, av.open(file, "w", "mp4") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for i, packet in enumerate(each for each in source.demux() if each.size):
            packet.stream, packet.pts, packet.dts = stream, *[i * packet.duration] * 2
            copy.mux(packet)
    assert times(read(file.getvalue())) == tenths(9)


@pytest.mark.parametrize("format", ["mp4", "matroska", "mpegts"])
def test_pauses_are_kept(read, format):
    uneven = [0, 0.1, 0.2, 3, 3.1, 3.5, 7]
    assert times(read(encoded(greys(7), format, times=uneven))) == uneven


@pytest.mark.parametrize("start", [0, 5000])
def test_clock_that_restarts_or_jumps(read, start):
    later = encoded(greys(4), "mpegts", times=[start + each for each in tenths(4)])
    assert times(read(encoded(greys(4), "mpegts") + later)) == tenths(8)


def test_saved_mjpeg_stream_ends_at_its_last_boundary(read):
    assert len(read(encoded(greys(3), "mpjpeg", "mjpeg"))) == 3


def test_stream_that_breaks_in_the_middle_says_so(read):
    half = encoded(noises(3), "mpjpeg", "mjpeg")
    with pytest.raises(InputError, match="cannot be read past frame 3"):
        read(half + b"junk\r\n" + half)


@pytest.mark.parametrize("format", ["mp4", "matroska", "avi", "flv"])
def test_cut_file_gives_its_frames_and_says_where_it_ends(read, tmp_path, format):
    write(tmp_path / "whole", noises(20), format, movflags="faststart")
    data, frames = (tmp_path / "whole").read_bytes(), []
    with pytest.raises(InputError, match=r"^The file is cut short: it ends at [01]\.\d+ s of 2"):
        read(data[: len(data) // 2], frames)
    assert 5 < len(frames) < 12


def test_sound_that_outlasts_the_picture_is_no_cut(read):
    data = encoded(greys(12), "matroska", sound=("aac", 0))
    file = io.BytesIO()
    with av.open(io.BytesIO(data)) as source, av.open(file, "w", "matroska") as copy:
        streams = [copy.add_stream_from_template(each) for each in source.streams]
        for packet in source.demux():
            if packet.size and (packet.stream.type == "audio" or packet.is_keyframe):
                packet.stream = streams[packet.stream.index]
                copy.mux(packet)
    assert len(read(file.getvalue())) == 1


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"", "not a video"), (b"junk", "not a video"), (encoded(noises(9))[:3000], "never finished")],
    ids=["empty", "junk", "no index"],
)
def test_unreadable_file(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_damaged_frame_is_left_out_and_counted(read):
    data, frames = encoded(noises(3), "avi", "mjpeg"), []
    second = data.index(b"\xff\xd8\xff", data.index(b"\xff\xd8\xff") + 1)
    with pytest.raises(InputError, match=r"^1 damaged frame"):
        read(data[:second] + bytes(999) + data[second + 999 :], frames)
    assert times(frames) == [0, 0.2]


def test_title_that_is_not_utf8(read):
    data = encoded(greys(1), "avi", setup=lambda s: s.container.metadata.update(title="Strasse"))
    assert len(read(data.replace(b"Strasse", b"Stra\xdfe "))) == 1


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_display_matrix(read, degrees, mirrored):
    stored = Image.new("RGB", (64, 48))
    stored.paste("white", (0, 0, 32, 16))
    data = encoded([stored], setup=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
    wanted = np.rot90(np.asarray(stored), degrees // 90)
    ((_, shown),) = read(data)
    assert np.abs(np.asarray(shown, int) - (wanted[:, ::-1] if mirrored else wanted)).mean() < 3


def test_pixel_shape_that_changes(read):
    def part(width, aspect):
        def setup(stream):
            stream.codec_context.sample_aspect_ratio = Fraction(aspect)

        return encoded(greys(4, (width, 48)), "mpegts", setup=setup)

    frames = read(part(32, 2) + part(64, 1) + part(16, 4))
    assert [image.size for _, image in frames] == [(64, 48)] * 12


def test_untagged_hd_is_bt709(read):
    red = av.VideoFrame.from_image(Image.new("RGB", (1280, 16), (200, 30, 30)))
    planes = red.reformat(format="yuv420p", dst_colorspace="ITU709").to_ndarray()
    ((_, shown),) = read(b"YUV4MPEG2 W1280 H16 F10:1 C420\nFRAME\n" + planes.tobytes())
    assert shown.getpixel((9, 9)) == pytest.approx((200, 30, 30), abs=4)


def test_reserved_colour_tag_counts_as_none(read):
    data = encoded(greys(3), setup=lambda stream: setattr(stream.codec_context, "colorspace", 3))
    assert read(data)[2][1].getpixel((9, 9)) == pytest.approx((40, 40, 40), abs=3)


def test_hlg_looks_like_the_same_scene_in_sdr(read):
    """The scene is encoded as BT.2408 has it: white at 203 of 1,000 cd/m², BT.2020 primaries."""
    scene = np.asarray(street().resize((192, 144))) / 255
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    display = 0.203 * scene**2.4 @ np.transpose(to_bt2020) + 1e-9
    light = display * (display @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
    log = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
    signal = np.where(light <= 1 / 12, np.sqrt(3 * light), log)
    frame = av.VideoFrame.from_ndarray((65535 * signal).astype(np.uint16), "rgb48le")
    file = io.BytesIO()
    with av.open(file, "w", "mov") as container:
        stream = container.add_stream("h264", 10, {"crf": "8"}, width=192, height=144)
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.color_trc = "yuv420p10le", 18
        encoder.colorspace = encoder.color_primaries = 9
        container.mux(stream.encode(frame.reformat(format="yuv420p10le", dst_colorspace="BT2020")))
        container.mux(stream.encode())
    ((_, shown),) = read(file.getvalue())
    assert np.abs(np.asarray(shown) - 255 * scene).mean() < 6
