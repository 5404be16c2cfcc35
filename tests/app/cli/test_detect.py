import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from app import cli
from models.datasets import read_dataset
from tests.app.cli.marks import MARK, marked, names, put
from tests.app.media.clips import beep, encoded, played
from tests.pictures import saved

pytestmark = pytest.mark.usefixtures("finder")


def lines(text):
    return list(map(json.loads, text.splitlines()))


def test_folder_comes_in_order_with_its_videos(run):
    photos = [f"in/{i:02}.png" for i in range(12)]
    put(*photos)
    put("in/05a.264", data=encoded([marked()] * 2, "h264"))
    found = [
        (Path(line["file"]).as_posix(), line.get("time")) for line in lines(run("detect", "in"))
    ]
    untimed = [(name, None) for name in photos]
    assert found == [*untimed[:6], ("in/05a.264", 0), ("in/05a.264", 0.1), *untimed[6:]]


def test_unreadable_files_are_reported_and_the_rest_go_on(run, capsys):
    put("in/1.png", "in/._1.png")
    put("in/0.jpg", "in/0.mp4", data=b"<html>")
    with pytest.raises(SystemExit, match="4 of 5 files"):
        run("detect", "in", "missing.jpg", "missing.mp4")
    output = capsys.readouterr()
    assert len(lines(output.out)) == 1
    causes = "0.jpg: This is an HTML", "0.mp4: This is not", "g.jpg: No such", "g.mp4: No such"
    assert all(each in output.err for each in causes)


def test_names_cannot_command_the_terminal(run, capsys):
    put("in/a\n\x1b[2J.jpg", "in/b.\x1b[2J", data=b"junk")
    with pytest.raises(SystemExit):
        run("detect", "in")
    assert r"a\n\x1b[2J.jpg: " in (shown := capsys.readouterr().err)
    assert "\x1b" not in shown


@pytest.mark.parametrize(("format", "out"), [("coco", "in/set.json"), ("yolo", "in")])
def test_labels_can_be_trained_on(run, format, out):
    put("in/é.png")
    run("detect", "in", "--format", format, "--out", out)
    dataset = read_dataset(Path(out))
    (photo,) = dataset.photos
    assert photo.boxes.tolist() == [pytest.approx(MARK, abs=0.5)]
    assert [dataset.classes[each] for each in photo.labels] == ["car"]


def test_outputs_follow_the_models_own_classes(run, finder):
    finder.classes, finder.logits = ("cone", "car", "road sign"), (-9, -9, 3)
    put("a.png")
    document = json.loads(run("detect", "a.png", "--format", "coco", "--draw", "drawn"))
    named = {each["id"]: each["name"] for each in document["categories"]}
    assert named == {1: "cone", 2: "car", 3: "road sign"}
    assert [each["category_id"] for each in document["annotations"]] == [3]
    assert names("drawn") == ["a.jpg"]
    for _ in range(2):
        run("detect", "a.png", "--format", "yolo", "--out", "out", "--overwrite")
    assert Path("out/classes.txt").read_text().splitlines() == list(finder.classes)
    assert Path("out/a.txt").read_text().startswith("2 ")


def test_person_names_pedestrians(run, finder):
    finder.logits = 3, 3
    put("a.png")
    (line,) = lines(run("detect", "a.png", "--labels", "person"))
    assert [each["label"] for each in line["detections"]] == ["pedestrian"]


@pytest.mark.parametrize("format", ["jsonl", "coco", "yolo"])
def test_objects_that_a_cap_cuts_off_are_told(capsys, finder, format):
    finder.logits = 3, 3
    put("a.png")
    cli.main(["detect", "a.png", "--max-detections", "1", "--format", format, "--out", "out"])
    told = Path("out").read_text() if format == "jsonl" else capsys.readouterr().err
    assert "1 of 2 objects" in told


def test_coco_has_what_cvat_asks_for(run):
    put("a.png")
    document = json.loads(run("detect", "a.png", "--format", "coco"))
    assert set(document) == {"info", "licenses", "categories", "images", "annotations"}
    (box,) = document["annotations"]
    assert (box["segmentation"], box["iscrowd"], box["category_id"]) == ([], 0, 3)


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_labels_of_a_cut_jpeg_come_with_a_warning(capsys, format):
    put("cut.jpg", data=saved(marked(), "JPEG")[:-200])
    cli.main(["detect", "cut.jpg", "--format", format, "--out", "labels"])
    assert "cut.jpg: warning: The JPEG" in capsys.readouterr().err


def test_video_is_drawn_with_its_sound(run):
    put("clip.mkv", data=encoded([marked()] * 4, "matroska", sound=("aac", 0.2)))
    found = lines(run("detect", "clip.mkv", "--draw", "drawn"))
    assert [(line["frame"], line["time"]) for line in found] == [(i, i / 10) for i in range(4)]
    assert list(found[3]["detections"][0]["box"].values()) == pytest.approx(MARK, abs=2)
    assert [image.getpixel((32, 50))[2] > 150 for _, image in played("drawn/clip.mp4")] == [
        True
    ] * 4
    assert beep("drawn/clip.mp4")[0] == pytest.approx(0.2, abs=0.03)


def test_cut_video_is_done_as_far_as_it_goes(run, capsys):
    data = encoded([marked()] * 20, "avi", "mjpeg")
    put("cut.avi", data=data[: len(data) * 2 // 3])
    with pytest.raises(SystemExit, match="1 of 1"):
        run("detect", "cut.avi", "--draw", "drawn")
    output = capsys.readouterr()
    assert "cut.avi: The file is cut short" in output.err
    assert 5 < len(lines(output.out)) == len(played("drawn/cut.mp4")) < 20


def test_equal_names_do_not_collide(run):
    put("in/a/x.jpg", "in/a/x.PNG", "in/b é/x.jpg")
    run("detect", "in", "--draw", "drawn")
    assert names("drawn") == ["a/x.PNG.jpg", "a/x.jpg.jpg", "b é/x.jpg"]


def test_no_labels(run):
    put("a.png")
    run("detect", "a.png", "--draw", "with")
    run("detect", "a.png", "--draw", "without", "--no-labels")
    tagged, bare = (np.asarray(Image.open(f"{each}/a.jpg"))[..., 2] for each in ("with", "without"))
    assert tagged[:12].max() > 200 > bare[:12].max()
    assert bare[50, 32] > 150


def test_progress_is_shown_with_out(capsys):
    put("in/a.png", "in/b.png")
    cli.main(["detect", "in", "--out", "found.jsonl"])
    assert "2/2 files" in capsys.readouterr().err
    cli.main(["detect", "in"])
    assert not capsys.readouterr().err
