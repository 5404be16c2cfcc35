import json
import shutil
import subprocess
import sys
from fractions import Fraction

import av
import pytest
from PIL import Image

from app import cli
from app.http.schemas import plain
from app.media.video import record
from models.checkpoint import PRESETS, Checkpoint
from models.datasets import read_dataset
from tests.pictures import JPEG, PEOPLE, SAMPLE, overlaps, saved, street


@pytest.fixture
def run(detector, monkeypatch, tmp_path, capsys):
    def run(*arguments):
        cli.main([str(each) for each in arguments])
        return capsys.readouterr().out

    monkeypatch.setattr(type(detector), "load", lambda *_, **__: detector)
    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def photos(tmp_path):
    files = {"a/x.jpg": JPEG, "a/x.PNG": saved(street()), "b é/x.jpg": JPEG, "b é/._x.jpg": b"?"}
    for name, data in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_bytes(data)
    return tmp_path / "in"


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))


@pytest.mark.parametrize("command", ["", "serve", "detect", "train", "evaluate"])
def test_help_needs_no_torch(command):
    program = "import sys; sys.modules['torch'] = None; from app.cli import main; main()"
    arguments = [sys.executable, "-c", program, *command.split(), "--help"]
    assert b"usage: streetpool" in subprocess.check_output(arguments)


def test_photo(run, sample_detections):
    assert json.loads(run("detect", SAMPLE))["detections"] == list(map(plain, sample_detections))


def test_equal_names_do_not_collide(run, photos, tmp_path):
    assert len(run("detect", photos, "--draw", "drawn").splitlines()) == 3
    assert names(tmp_path / "drawn") == ["a/x.PNG.jpg", "a/x.jpg.jpg", "b é/x.jpg"]
    assert Image.open("drawn/b é/x.jpg").size == (768, 576)


def test_unreadable_files_are_reported_and_the_rest_go_on(run, photos, capsys):
    (photos / "0.jpg").write_text("<html>")
    (photos / "0.mp4").write_text("junk")
    with pytest.raises(SystemExit, match="3 of 6 files"):
        run("detect", photos, "missing.jpg")
    output = capsys.readouterr()
    assert len(output.out.splitlines()) == 3
    assert all(each in output.err for each in ("0.jpg: This is an HTML", "0.mp4", "missing.jpg"))


@pytest.mark.parametrize(
    "arguments",
    [
        ["in", "--draw", "in"],
        ["in/a/x.jpg", "--draw", "in/a"],
        ["in/a/x.jpg", "--draw", "link"],
        ["in/a/x.PNG", "--draw", "in/a"],
        ["in", "--draw", "in/drawn"],
        ["in", "--out", "in/a/x.jpg"],
        ["--out", "in/a/x.jpg", "in/a/x.PNG"],
    ],
    ids=" ".join,
)
def test_inputs_are_never_overwritten(run, photos, tmp_path, arguments):
    (tmp_path / "link").symlink_to(photos / "a")
    with pytest.raises(SystemExit, match="an input"):
        run("detect", *arguments)
    assert (photos / "a/x.jpg").read_bytes() == JPEG


@pytest.mark.parametrize(("format", "out"), [("coco", "in/b é/set.json"), ("yolo", "in/b é")])
def test_labels_can_be_trained_on(run, photos, tmp_path, sample_detections, format, out):
    run("detect", photos / "b é", "--format", format, "--out", out)
    (photo,) = read_dataset(tmp_path / out).photos
    assert overlaps([each.box for each in sample_detections], photo.boxes.tolist()).min() > 0.999
    assert photo.labels.tolist() == [each.label == "car" for each in sample_detections]


@pytest.mark.parametrize("format", ["jsonl", "coco"])
def test_run_with_no_result_keeps_the_earlier_output(run, tmp_path, format):
    (tmp_path / "out").write_text("earlier")
    with pytest.raises(SystemExit, match="1 of 1"):
        run("detect", "typo.jpg", "--format", format, "--out", "out")
    assert (tmp_path / "out").read_text() == "earlier"


def test_other_labels_are_not_overwritten(run, tmp_path):
    (tmp_path / "classes.txt").write_text("cat\ndog")
    with pytest.raises(SystemExit, match="other classes"):
        run("detect", SAMPLE, "--format", "yolo", "--out", ".")


def test_cameras_video_with_odd_pixels_an_odd_title_and_a_glitch(run, tmp_path, capsys):
    with av.open("clip.avi", "w", metadata_encoding="latin-1") as container:
        container.metadata["title"] = "Straße"
        stream = container.add_stream("mjpeg", 10, width=384, height=576, pix_fmt="yuvj420p")
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_image(street())))
    data = (tmp_path / "clip.avi").read_bytes()
    second = data.index(b"\xff\xd8\xff", data.index(b"\xff\xd8\xff") + 1)
    (tmp_path / "clip.avi").write_bytes(data[:second] + bytes(999) + data[second + 999 :])
    with pytest.raises(SystemExit):
        run("detect", "clip.avi")
    output = capsys.readouterr()
    assert [json.loads(line)["image"]["width"] for line in output.out.splitlines()] == [768, 768]
    assert "1 damaged frame" in output.err


def test_video(run, tmp_path):
    with record(tmp_path / "clip.mp4", Fraction(10)) as add:
        for i in range(3):
            add(i / 10, street().crop((0, 0, 767, 575)))
    lines = list(map(json.loads, run("detect", "clip.mp4", "--draw", "drawn").splitlines()))
    assert [(line["frame"], line["time"]) for line in lines] == [(0, 0), (1, 0.1), (2, 0.2)]
    found = [list(each["box"].values()) for each in lines[2]["detections"]]
    assert overlaps(PEOPLE[3:], found).min() > 0.5
    with av.open("drawn/clip.mp4") as drawn:
        assert [frame.time for frame in drawn.decode(video=0)] == pytest.approx([0, 0.1, 0.2])


@pytest.mark.parametrize("metric", ["coco", "voc"])
def test_evaluate_and_store_the_threshold(run, photos, sample_detections, metric):
    run("detect", photos / "b é", "--format", "coco", "--out", photos / "b é/set.json")
    shutil.copy(PRESETS["small"], "own.safetensors")
    options = "--metric", metric, "--model", "own.safetensors", "--save-threshold", "--json"
    report = json.loads(run("evaluate", photos / "b é/set.json", *options))
    assert report["classes"]["pedestrian"]["AP"] == pytest.approx(100)
    weakest = sample_detections[-1].score
    assert weakest - 0.01 < Checkpoint.load("own.safetensors").threshold <= weakest


def test_bad_setting_names_its_flag_and_its_variable(run, monkeypatch):
    monkeypatch.setenv("STREETPOOL_MAX_QUEUE", "many")
    with pytest.raises(SystemExit, match="--max-queue or STREETPOOL_MAX_QUEUE"):
        run("serve")
