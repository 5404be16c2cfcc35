import csv
from contextlib import nullcontext
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from app import cli
from tests.app.cli.marks import MarkFinder, names, put
from tests.app.cli.traffic import drive
from tests.app.media.clips import played

GATE, BAY = "--line=gate=100,96,100,0", "--zone=bay=100,0,160,0,160,96,100,96"
HEADER = "start,end,place,label,in,out,most,mean_seconds"


@pytest.fixture(autouse=True)
def _clip(finder, _empty_folder):
    put("clip.mp4", data=drive())


def total(text, column):
    return sum(int(row[column]) for row in csv.DictReader(text.splitlines()))


def test_every_interval_place_and_label_has_a_row(run):
    assert run("count", "clip.mp4", GATE, BAY, "--every", 2.5).splitlines() == [
        HEADER,
        "0.0,2.5,gate,pedestrian,0,0,,",
        "0.0,2.5,gate,car,1,0,,",
        "0.0,2.5,bay,pedestrian,0,0,0,",
        "0.0,2.5,bay,car,1,0,1,",
        "2.5,4.0,gate,pedestrian,0,0,,",
        "2.5,4.0,gate,car,0,0,,",
        "2.5,4.0,bay,pedestrian,0,0,0,",
        "2.5,4.0,bay,car,0,1,1,1.5",
    ]


def test_fewer_frames_give_the_same_counts(run, finder):
    thin = run("count", "clip.mp4", GATE, BAY, "--fps", 3)
    assert finder.searches == 12
    assert thin == run("count", "clip.mp4", GATE, BAY)


def test_an_ignored_area_counts_nothing(run):
    assert total(run("count", "clip.mp4", GATE, "--ignore", "0,60,240,60,240,96,0,96"), "in") == 0


def test_video_and_chart_are_drawn(run):
    run("count", "clip.mp4", "--line", "<a>=b=100,96,100,0", "--out", "c.csv", "--draw", "drawn")
    assert total(Path("c.csv").read_text(), "in") == 1
    assert names("drawn") == ["clip.mp4", "clip.svg"]
    words = list(ElementTree.parse("drawn/clip.svg").getroot().itertext())
    assert words[words.index("<a>=b, car") + 1 :][:2] == ["in 1", "out 0"]
    frames = played("drawn/clip.mp4")
    assert len(frames) == 40
    white = np.asarray(frames[0][1]).min(2) > 200
    assert white[10, 99:102].any()  # The line,
    assert white[46:51, 120].any()  # and its arrow on the side of `in` alone.
    assert not white[46:51, 80].any()


def test_a_chart_needs_no_video(run):
    run("count", "clip.mp4", GATE, "--chart", "counts.svg")
    assert names(".") == ["clip.mp4", "counts.svg"]


def test_a_name_is_no_formula(run):
    assert "\n0.0,4.0,'=1+1,car,1," in run("count", "clip.mp4", "--line", "=1+1=100,96,100,0")


def test_a_cut_video_is_counted_as_far_as_it_goes(run):
    data = drive("avi", codec="mjpeg")
    put("cut.avi", data=data[: len(data) * 3 // 4])
    with pytest.raises(SystemExit, match=r"cut\.avi: The file is cut short"):
        run("count", "cut.avi", GATE, "--out", "c.csv")
    assert total(Path("c.csv").read_text(), "in") == 1


def test_ctrl_c_keeps_what_was_counted(run, monkeypatch):
    search = MarkFinder.__call__

    def interrupted(self, frames):
        if self.searches >= 25:
            raise KeyboardInterrupt
        return search(self, frames)

    monkeypatch.setattr("app.cli.batch.runner.shared", lambda model: nullcontext((model, 1)))
    monkeypatch.setattr(MarkFinder, "__call__", interrupted)
    with pytest.raises(SystemExit, match="130"):
        run("count", "clip.mp4", GATE, "--out", "c.csv", "--draw", "drawn")
    assert Path("c.csv").read_text().endswith("0.0,2.5,gate,car,1,0,,\n")
    assert names("drawn") == ["clip.mp4", "clip.svg"]


def test_a_crowd_past_the_cap_is_told_once(run, finder, capsys):
    finder.logits = 3, 3
    cli.main(["count", "clip.mp4", GATE, "--max-detections", "1"])
    assert capsys.readouterr().err.count("raise max_detections") == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "say where to count"),
        (["--line", "1,2,3,4"], "needs a name, as in --line gate=1,2,3,4"),
        (["--line", "a=1,2,3"], "line 'a' needs an X and a Y"),
        (["--zone", "a=1;2"], "--zone 'a' takes pixels with commas"),
        (["--line", "a=1,2,nan,4"], "line 'a' must be"),
        ([GATE, GATE], "'gate' is given twice"),
        ([GATE, "--ignore", "5,5,9,9"], "ignored area 1 needs at least three corners"),
        (["--line", "far=900,0,900,96"], "line 'far' lies outside.*240 × 96"),
        ([GATE, "--every", "0"], "every must be at least"),
        ([GATE, "--labels", "dog"], "labels must be among"),
        ([GATE, "--chart", "c.png"], "SVG"),
        ([GATE, "--chart", "c.svg", "--out", "c.svg"], "written twice"),
    ],
)
def test_a_mistake_is_refused_and_loses_nothing(run, arguments, cause):
    Path("c.csv").write_text("earlier")
    with pytest.raises(SystemExit, match=cause):
        run("count", "clip.mp4", "--out", "c.csv", "--overwrite", "--draw", "drawn", *arguments)
    assert (names("."), Path("c.csv").read_text()) == (["c.csv", "clip.mp4"], "earlier")


@pytest.mark.parametrize("earlier", ["c.csv", "drawn/clip.mp4", "drawn/clip.svg"])
def test_an_earlier_output_is_kept(run, earlier):
    put(earlier)
    with pytest.raises(SystemExit, match="exists; give --overwrite"):
        run("count", "clip.mp4", GATE, "--out", "c.csv", "--draw", "drawn")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [(["a.png"], "need video"), (["clip.mp4", "b.mp4"], "one video"), (["b.mp4"], "No such file")],
)
def test_the_input_is_one_video(run, inputs, cause):
    with pytest.raises(SystemExit, match=cause):
        run("count", *inputs, GATE)
