import json

import numpy as np
import pytest

from tests.app.cli.marks import put
from tests.app.cli.traffic import drive
from tests.app.media.clips import played

pytestmark = pytest.mark.usefixtures("finder")


def test_each_detection_gains_a_track_and_each_video_starts_anew(run):
    put("in/a.mp4", "in/b.mp4", data=drive())
    plain = list(map(json.loads, run("detect", "in").splitlines()))
    tracked = list(map(json.loads, run("detect", "in", "--track").splitlines()))
    assert [each.pop("track") for line in tracked for each in line["detections"]] == [1] * 80
    assert tracked == plain


def test_mot_counts_frames_and_classes_from_one(run):
    put("clip.mp4", data=drive())
    rows = np.loadtxt(run("detect", "clip.mp4", "--format", "mot").splitlines(), delimiter=",")
    assert rows[:, 0].tolist() == list(range(1, 41))
    assert rows[10].tolist() == pytest.approx([11, 1, 64, 40, 32, 30, 1, 2, -1, -1], abs=0.9)


def test_a_track_is_drawn_with_its_trail(run):
    put("clip.mp4", data=drive())
    run("detect", "clip.mp4", "--track", "--draw", "drawn")
    green = np.asarray(played("drawn/clip.mp4")[-1][1])[..., 1] > 170
    assert green[68:73, 120].any()
    assert not green[68:73, 50].any()  # That was more than three seconds ago.


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.png", "--track"], "tracks need video, and a.png"),
        (["a.mp4", "b.mp4", "--format", "mot"], "give one video"),
    ],
)
def test_what_cannot_be_tracked_is_refused(run, arguments, cause):
    with pytest.raises(SystemExit, match=cause):
        run("detect", *arguments)
