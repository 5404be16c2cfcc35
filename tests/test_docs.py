"""The manual's examples, run as they are written but for the port and the training budget."""

import itertools
import json
import re
import shlex
import subprocess
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from app import cli
from app.media.video.writing import record
from app.settings import Settings
from models import Detector
from tests.app.servers import in_thread
from tests.pictures import JPEG, PEOPLE, overlaps, street

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON = ROOT / "docs/python.md"
EVERY_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(page, *starts):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith(starts)]


def having(find):
    return pytest.mark.parametrize("page", list(filter(find, PAGES)), ids=lambda page: page.name)


@pytest.fixture
def _workplace(tmp_path, monkeypatch):
    """Work in a folder that holds the files which the examples name."""
    monkeypatch.chdir(tmp_path)
    for name in ("photo.jpg", "app/static/street.jpg", "photos/a.jpg"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(JPEG)
    with record(Path("clip.mp4"), Fraction(10)) as add:
        for frame in range(4):
            add(frame / 10, street())
    boxes = [[x1, y1, x2 - x1, y2 - y1] for x1, y1, x2, y2 in PEOPLE]
    labels = {
        "images": [{"id": 1, "file_name": "photo.jpg"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": box} for box in boxes],
        "categories": [{"id": 1, "name": "person"}],
    }
    for name in ("train.json", "val.json"):
        Path(name).write_text(json.dumps(labels))


def assert_finds_people(boxes):
    assert (overlaps(PEOPLE[-2:], boxes) > 0.6).all()


def assert_wrote(words):
    for option, name in itertools.pairwise(words):
        if option in ("--out", "--draw", "-o"):
            files = [each for each in (Path(name), *Path(name).rglob("*")) if each.is_file()]
            assert files, name
            assert all(each.stat().st_size for each in files)


def run_python(page):
    names = {"__name__": "example"}
    exec("\n".join(blocks(page, "python")), names)
    return SimpleNamespace(**names)


@having(lambda page: page != PYTHON and blocks(page, "python"))
@pytest.mark.usefixtures("_workplace")
def test_python(page):
    run_python(page)
    for name in re.findall(r'\.save\("(.*?)"', "".join(blocks(page, "python"))):
        with Image.open(name) as saved:
            assert saved.size == street().size


@pytest.mark.usefixtures("_workplace")
def test_python_recipes_find_the_people(capsys):
    for line in commands(PYTHON, "streetpool"):
        cli.main(shlex.split(line)[1:])
    made = run_python(PYTHON)
    assert "pedestrian 0.9" in capsys.readouterr().out
    for boxes in (made.second.xyxy, made.boxes.xyxy, made.corners):
        assert_finds_people(boxes)
    assert set(made.first.labels) == {"pedestrian"}
    assert 0 < len(made.tall) < len(made.first)


@having(lambda page: commands(page, "curl"))
@pytest.mark.usefixtures("_workplace")
def test_curl(page, detector):
    with in_thread(detector) as client:
        for line in commands(page, "curl"):
            line = line.replace("localhost:8000", f"127.0.0.1:{client.base_url.port}")
            line = line.replace("curl", "curl -f --noproxy '*'", 1)
            reply = subprocess.check_output(line, shell=True, executable="bash", text=True)
            if " -o " in line:
                assert_wrote(shlex.split(line))
            else:
                assert re.search('"(pedestrian|person|car)"', reply), line


# The model card's commands need its data.
@having(
    lambda page: page.name not in ("model-card.md", "python.md") and commands(page, "streetpool")
)
@pytest.mark.usefixtures("_workplace")
def test_command_line(page, monkeypatch, capsys):
    def serve(settings):
        if settings.model != "large":
            assert_finds_people(Detector.load(settings.model)(JPEG).xyxy)

    monkeypatch.setattr("app.http.server.serve", serve)
    for line in commands(page, "streetpool"):
        line = re.sub(r"--minutes \d+", "--steps 1 --batch 2", line)
        cli.main(words := shlex.split(line, comments=True)[1:])
        assert_wrote(words)
        if words[0] != "serve" and "--out" not in words:
            assert "pedestrian" in capsys.readouterr().out, line


def test_readme_shows_a_real_reply(sample_detections):
    (shown,) = map(json.loads, blocks(PAGES[0], "json"))
    for each in shown["detections"]:
        alike = [d.box for d in sample_detections if abs(d.score - each["score"]) < 0.03]
        assert overlaps([list(each["box"].values())], alike) > 0.9


def test_every_setting_is_documented_with_its_default():
    rows = re.findall(r"\| `--([\w-]+)` \| (\S*) ?\|", (ROOT / "docs/deployment.md").read_text())
    fields = Settings.model_fields.items()
    assert dict(rows) == {k.replace("_", "-"): str(f.default or "") for k, f in fields}


@EVERY_PAGE
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings
            ]
