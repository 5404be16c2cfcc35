"""No command loses a user's file, or its own finished work."""

import json
import os
import resource
import signal
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

import pytest

from app.cli.batch import progress
from app.cli.batch.plan import names_below
from tests.app.cli.marks import marked, names, put
from tests.app.media.clips import encoded, noises, played
from tests.pictures import saved

pytestmark = pytest.mark.usefixtures("finder")

OUTPUTS = pytest.mark.parametrize(
    ("command", "output"),
    [
        ("detect in --out out/found.jsonl", "out/found.jsonl"),
        ("detect in --format coco --out out/set.json", "out/set.json"),
        ("detect in --format yolo --out out", "out/b.txt"),
        ("detect in --draw out", "out/b.jpg"),
        ("blur in --out out", "out/b.jpg"),
    ],
)


@contextmanager
def files_limited_to(size):
    """Writing past this fails as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def stop_at(monkeypatch):
    """Send this process a signal when the progress bar is first given a text."""

    def stop_at(text, number):
        def show(self, position, shown):
            if shown.endswith(text):
                signal.raise_signal(number)

        monkeypatch.setattr(progress.Progress, "_show", show)

    # A shell ignores Ctrl-C for what it starts in the background.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield stop_at
    signal.signal(signal.SIGINT, previous)


@OUTPUTS
def test_existing_output_needs_overwrite(run, finder, command, output):
    put("in/a.png", "in/b.png")
    put(output, data=b"corrected")
    with pytest.raises(SystemExit, match=f"{output} exists; give --overwrite"):
        run(*command.split())
    assert (finder.searches, len(names("out")), Path(output).read_bytes()) == (0, 1, b"corrected")
    run(*command.split(), "--overwrite")
    assert b"corrected" not in Path(output).read_bytes()


def test_new_photos_join_a_folder_of_labels(run):
    put("a.png", "b.png")
    for photo in ("a.png", "b.png"):
        run("detect", photo, "--format", "yolo", "--out", "out")
    assert names("out") == ["a.txt", "b.txt", "classes.txt"]


def test_labels_of_other_classes_are_left_alone(run):
    put("a.png")
    put("out/classes.txt", data=b"cat\ndog")
    with pytest.raises(SystemExit, match="other classes"):
        run("detect", "a.png", "--format", "yolo", "--out", "out", "--overwrite")
    assert names("out") == ["classes.txt"]


@pytest.mark.parametrize(
    "command",
    [
        "detect in --draw in",
        "detect in/x.jpg --draw in",
        "detect in/x.jpg --draw link",
        "detect in/x.PNG --draw in",
        "detect in --draw in/drawn",
        "detect in --out in/x.jpg",
        "detect --out in/x.jpg in/x.PNG",
        "blur in --out link",
    ],
)
def test_inputs_are_never_overwritten(run, command):
    put("in/x.jpg", "in/x.PNG")
    Path("link").symlink_to("in")
    with pytest.raises(SystemExit, match="an input"):
        run(*command.split(), "--overwrite")
    assert Path("in/x.jpg").read_bytes() == saved(marked())


@pytest.mark.parametrize("format", ["jsonl", "coco"])
def test_run_with_no_result_keeps_the_earlier_output(run, format):
    put("out", data=b"earlier")
    with pytest.raises(SystemExit, match="1 of 1"):
        run("detect", "typo.jpg", "--format", format, "--out", "out", "--overwrite")
    assert Path("out").read_text() == "earlier"


@OUTPUTS
def test_full_disk_is_named_before_any_work(run, finder, command, output):
    put("in/a.png", "in/b.png")
    with files_limited_to(0), pytest.raises(SystemExit, match=f"cannot write {output}"):
        run(*command.split())
    assert not finder.searches


@pytest.mark.skipif(os.geteuid() == 0, reason="root writes anywhere")
def test_read_only_folder_is_named_before_any_work(run, finder):
    put("a.png")
    Path("out").mkdir(0o500)
    with pytest.raises(SystemExit, match=r"cannot write out/set\.json: Permission denied"):
        run("detect", "a.png", "--format", "coco", "--out", "out/set.json")
    assert not finder.searches


def test_disk_that_fills_stops_the_run_and_blames_no_input(run, finder, capsys):
    put(*(f"in/{i}.png" for i in range(100)))
    with files_limited_to(5000), pytest.raises(SystemExit, match=r"cannot write found\.jsonl"):
        run("detect", "in", "--out", "found.jsonl")
    assert finder.searches < 50
    assert ".png" not in capsys.readouterr().err


def test_disk_that_fills_leaves_no_broken_video(run):
    put("clip.mp4", data=encoded(noises(20)))
    with files_limited_to(5000), pytest.raises(SystemExit, match=r"cannot write .*clip\.mp4"):
        run("blur", "clip.mp4", "--out", "out")
    assert names("out") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_keeps_finished_labels(run, stop_at, number):
    put(*(f"in/{i}.png" for i in range(9)))
    stop_at("3/9 files", number)
    with pytest.raises(SystemExit, match=str(128 + number)):
        run("detect", "in", "--format", "coco", "--out", "out/set.json")
    document = json.loads(Path("out/set.json").read_text())
    assert [each["file_name"] for each in document["images"]] == ["0.png", "1.png", "2.png"]
    assert len(document["annotations"]) == 3


def test_signal_keeps_a_playable_drawing(run, stop_at):
    put("clip.mp4", data=encoded([marked()] * 20, sound=("aac", 0)))
    stop_at("frame 12", signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        run("detect", "clip.mp4", "--draw", "out", "--out", "found.jsonl")
    assert names("out") == ["clip.mp4"]
    assert 0 < len(played("out/clip.mp4")) == len(Path("found.jsonl").read_text().splitlines()) < 20


def test_signal_keeps_only_finished_blurring(run, stop_at):
    put("in/a.png")
    put("in/clip.mp4", data=encoded([marked()] * 20))
    stop_at("frame 15", signal.SIGTERM)
    with pytest.raises(SystemExit, match="143"):
        run("blur", "in", "--out", "out")
    assert names("out") == ["a.jpg"]


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ([r"C:\a\b\x.jpg", r"c:\a\c\x.jpg"], ["b/x.jpg", "c/x.jpg"]),
        ([r"C:\a\x.jpg", r"D:\a\x.jpg"], ["C/a/x.jpg", "D/a/x.jpg"]),
        ([r"C:\x.jpg", r"\\nas\photos\x.jpg"], ["C/x.jpg", "NAS PHOTOS/x.jpg"]),
    ],
)
def test_inputs_on_windows_drives(files, wanted):
    files = list(map(PureWindowsPath, files))
    assert [n.as_posix() for n in names_below(files, [each.parent for each in files])] == wanted
