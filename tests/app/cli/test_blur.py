from pathlib import Path

import pytest
from PIL import ExifTags, Image

from app.media.privacy import HOLD_FRAMES
from tests.app.cli.marks import is_sharp, marked, names, put
from tests.app.media.clips import beep, encoded, played
from tests.pictures import saved

pytestmark = pytest.mark.usefixtures("finder")


def test_photo_loses_its_detail_and_its_metadata(run):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "secret"
    thumbnail = saved(marked().reduce(4), "JPEG")
    data = saved(marked(), "JPEG", exif=exif.tobytes() + thumbnail, comment="secret", xmp=b"secret")
    put("in/day/a.jpg", data=data + thumbnail)
    run("blur", "in", "--out", "out")
    assert is_sharp(Image.open("in/day/a.jpg"))
    assert not is_sharp(Image.open("out/day/a.jpg"))
    blurred = Path("out/day/a.jpg").read_bytes()
    assert (b"secret" in blurred, blurred.count(b"\xff\xd8\xff")) == (False, 1)


def test_video_hides_frames_around_a_detection_and_keeps_its_sound(run):
    missed = [marked("white")] * (HOLD_FRAMES + 2)
    put("clip.mov", data=encoded([*missed, marked(), *missed], "mov", sound=("aac", 0.5)))
    run("blur", "clip.mov", "--out", "out")
    sharp = [is_sharp(image) for _, image in played("out/clip.mp4")]
    assert sharp == [True] * 2 + [False] * (2 * HOLD_FRAMES + 1) + [True] * 2
    assert beep("out/clip.mp4")[0] == pytest.approx(0.5, abs=0.03)


def test_failed_files_leave_nothing(run, finder, monkeypatch):
    put("in/a.png")
    put("in/b.jpg", data=b"junk")
    put(
        "in/c.ts",
        data=encoded([marked()] * 20, "mpegts") + encoded([marked().resize((256, 192))], "mpegts"),
    )
    monkeypatch.setattr("app.media.video.display.MAX_PIXELS", 128 * 96)
    with pytest.raises(SystemExit, match="2 of 3"):
        run("blur", "in", "--out", "out")
    assert finder.searches > 15
    assert names("out") == ["a.jpg"]


@pytest.mark.parametrize("command", ["blur", "detect"])
@pytest.mark.parametrize(("option", "value"), [("--min-score", 2), ("--labels", "van")])
def test_wrong_option_is_refused_once(run, command, option, value):
    put("a.png")
    with pytest.raises(SystemExit, match="must be"):
        run(command, "a.png", "--out", "out", option, value)


@pytest.mark.parametrize(("labels", "hidden"), [("car", True), ("person", False)])
def test_labels_choose_what_is_hidden(run, labels, hidden):
    put("a.png")
    run("blur", "a.png", "--out", "out", "--labels", labels)
    assert is_sharp(Image.open("out/a.jpg")) != hidden


def test_what_is_too_unlikely_to_report_is_still_hidden(run, finder):
    finder.logits = -2, -9
    put("a.png")
    assert '"detections": []' in run("detect", "a.png")
    run("blur", "a.png", "--out", "out")
    assert not is_sharp(Image.open("out/a.jpg"))
