"""`detect` and `count` with a URL."""

import csv
import itertools
import json
import threading
import time
from datetime import datetime
from pathlib import Path

import pytest

from app import cli
from app.cli.batch.footage import Feed
from tests.app.cli.marks import names
from tests.app.cli.traffic import PASSWORD, camera, drive, scene

pytestmark = pytest.mark.usefixtures("finder")

GATE, BAY = "--line=gate=100,96,100,0", "--zone=bay=20,0,160,0,160,96,20,96"


def parked():
    return itertools.repeat(scene(60))


@pytest.fixture
def watch(monkeypatch, capsys):
    """Run a command, and press Ctrl-C once `enough(feed, frame)`."""

    def watch(enough, *arguments):
        def until_enough(feed, frames=Feed.__iter__):
            for frame in frames(feed):
                yield frame
                if enough(feed, frame) or frame.time > 60:
                    raise KeyboardInterrupt

        monkeypatch.setattr(Feed, "__iter__", until_enough)
        with pytest.raises(SystemExit, match="130"):
            cli.main(arguments)
        output = capsys.readouterr()
        assert "s3cr" not in output.out + output.err
        return output

    return watch


def test_a_camera_is_tracked_under_a_name_without_its_password(watch):
    with camera(parked) as url:
        output = watch(lambda _, frame: frame.index == 2, "detect", f"{url}/live", "--track")
    lines = list(map(json.loads, output.out.splitlines()))
    assert [line["detections"][0]["track"] for line in lines] == [1, 1, 1]
    assert lines[0]["file"] == "http://" + url.rpartition("@")[2]


def test_an_outage_is_waited_out_and_marked(watch):
    cut = threading.Event()

    def failing_once():
        if cut.is_set():
            time.sleep(2)
            return parked()
        return itertools.takewhile(lambda _: not cut.is_set(), parked())

    def enough(feed, frame):
        if frame.index == 4:
            cut.set()
        return feed.is_back

    began = time.time()
    with camera(failing_once) as url:
        output = watch(enough, "count", url, BAY, "--labels", "car", "--draw", "drawn")
    rows = list(csv.DictReader(output.out.splitlines()))
    assert [is_gap for is_gap, _ in itertools.groupby(not row["in"] for row in rows)] == [0, 1, 0]
    assert (rows[0]["in"], rows[0]["most"]) == ("1", "1")
    assert all(a["end"] == b["start"] for a, b in itertools.pairwise(rows))
    start = datetime.fromisoformat(rows[0]["start"])
    assert start.tzinfo
    assert began - 1 <= start.timestamp() <= time.time()
    assert "Trying again" in output.err
    assert names("drawn") == ["camera.mp4", "camera.svg"]
    assert "no pictures" in Path("drawn/camera.svg").read_text()


def test_a_recording_at_a_url_is_counted_once(run, finder):
    with camera(parked, drive("matroska")) as url:
        assert run("count", f"{url}/clip.mkv", GATE).endswith("0.0,4.0,gate,car,1,0,,\n")
    assert finder.searches == 40


@pytest.mark.parametrize("command", [["detect"], ["count", GATE]])
def test_a_wrong_password_stops_the_command(run, command):
    with camera(parked) as url, pytest.raises(SystemExit, match="refused the user name") as stop:
        run(*command, url.replace(PASSWORD, "s3cret"))
    assert "s3cr" not in str(stop.value)


def test_a_url_that_cannot_be_used_is_not_repeated(run):
    with camera(parked) as url:
        for arguments, cause in [
            (["blur", url, "--out", "out"], "no URL"),
            (["detect", "a.png", url], "only input"),
            (["detect", url.replace("http", "ftp")], "starts with rtsp"),
        ]:
            with pytest.raises(SystemExit, match=cause) as stop:
                run(*arguments)
            assert "s3cr" not in str(stop.value)
