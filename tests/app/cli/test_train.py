"""The teacher's part of `train`. Training itself is tested with `models.training`."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from PIL import Image

from app.media.video import record
from models.datasets import read_dataset
from tests.app.cli.marks import MarkFinder, names, put

TRAIN = "train", "footage", "--teacher", "marks", "--out", "mine.safetensors"


def walker(place):
    image = Image.new("RGB", (128, 96), "grey")
    image.paste("red", (4 * place, 16, 4 * place + 32, 80))
    return image


@pytest.fixture
def runs(monkeypatch, finder):
    """Make footage, and collect the options of each run in place of running it."""
    with record(Path("footage/clip.mp4"), Fraction(10)) as add:
        for i in range(22):
            add(i / 10, walker(i))
    walker(24).save("footage/still.png")
    monkeypatch.setattr("models.training.loop.train", (options := []).append)
    return options


def lefts(file):
    return [photo.boxes[0, 0] for photo in read_dataset(file).photos]


def test_teacher_labels_varied_frames_and_the_last_ones_validate(run, runs):
    run(*TRAIN, "--frames", 20)
    (options,) = runs
    train, val = lefts(options.data), lefts(options.val)
    assert (len(train), len(val)) == (18, 2)
    assert train + val == sorted(train + val)
    assert (train[0], val[-1]) == pytest.approx((0, 96), abs=1)
    assert read_dataset(options.data).counts() == {"pedestrian": 0, "car": 18}
    assert (options.data_by_teacher, options.val_by_teacher) == (True, True)
    assert "Model-labelled" in json.loads(options.data.read_text())["info"]["description"]


def test_teachers_doubts_are_neither_objects_nor_background(run, runs, finder):
    finder.logits = -1, 3
    run(*TRAIN, "--frames", 1)
    (photo,) = read_dataset(runs[0].data).photos
    assert (photo.labels.tolist(), photo.ignored.tolist()) == ([1, 0], [False, True])


def test_frames_are_labelled_once_and_other_labels_are_kept(run, runs, finder):
    run(*TRAIN, "--frames", 3)
    run(*TRAIN, "--frames", 3)
    assert finder.searches == 3
    walker(23).save("footage/more.png")
    with pytest.raises(SystemExit, match=r"not from this footage.*--overwrite"):
        run(*TRAIN, "--frames", 3)
    run(*TRAIN, "--frames", 2, "--overwrite")
    assert [name[-4:] for name in names("mine.frames")] == [".jpg", ".jpg", "json", "json"]


def test_labels_that_another_tool_corrected_are_used(run, runs):
    run(*TRAIN, "--frames", 3)
    document = json.loads(runs[0].data.read_text())
    runs[0].data.write_text(json.dumps(document | {"info": {}, "annotations": []}))
    run(*TRAIN, "--frames", 3, "--overwrite")
    assert json.loads(runs[1].data.read_text())["annotations"] == []


def test_interrupted_labelling_goes_on_where_it_was(run, runs, finder, monkeypatch):
    def stopping(self, frames):
        if self.searches == 2:
            raise KeyboardInterrupt
        return search(self, frames)

    search = MarkFinder.__call__
    with monkeypatch.context() as patch:
        patch.setattr(MarkFinder, "__call__", stopping)
        with pytest.raises(SystemExit, match="130"):
            run(*TRAIN, "--frames", 5)
    run(*TRAIN, "--frames", 5)
    assert finder.searches == len(set(lefts(runs[0].data))) == 5


def test_own_validation_set_keeps_its_photos(run, runs):
    run(*TRAIN, "--frames", 20, "--val", "mine.json", "--images", "photos")
    assert (runs[0].val, runs[0].val_images) == (Path("mine.json"), Path("photos"))
    assert not runs[0].val_by_teacher
    assert len(lefts(runs[0].data)) == 20


def test_someone_elses_folder_is_never_replaced(run, runs):
    put("mine.frames/holiday.png")
    with pytest.raises(SystemExit, match="move it"):
        run(*TRAIN, "--overwrite")
    assert names("mine.frames") == ["holiday.png"]


def test_finished_model_is_refused_before_any_labelling(run, runs, finder):
    put("mine.safetensors")
    with pytest.raises(SystemExit, match="add --overwrite"):
        run(*TRAIN)
    assert finder.searches == 0


def test_broken_video_is_named_and_the_rest_is_used(run, runs, caplog):
    put("footage/broken.mp4", data=b"no video")
    run(*TRAIN, "--frames", 2)
    assert "broken.mp4" in caplog.text
    assert len(lefts(runs[0].data)) == 2


@pytest.mark.parametrize(("name", "cause"), [("notes.txt", "no frame"), ("a.jpg", r"a\.jpg: ")])
def test_footage_that_cannot_be_used_leaves_nothing(run, finder, name, cause):
    put(f"footage/{name}", data=b"words")
    with pytest.raises(SystemExit, match=cause):
        run(*TRAIN)
    assert names(".") == [f"footage/{name}"]
