"""The commands with real models."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from app import cli
from models.checkpoint import PRESETS, Checkpoint
from tests.app.cli.marks import names, put
from tests.app.cli.traffic import drive
from tests.pictures import JPEG, PEOPLE, SAMPLE, overlaps

ROOT = Path(cli.__file__).parents[2]


def test_help_needs_no_torch():
    program = f"""
import contextlib, sys
sys.modules["torch"] = None
from app.cli import main
for command in {list(cli.COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
"""
    shown = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT)
    assert all(f"usage: streetpool {command}" in shown for command in cli.COMMANDS)


def test_detect_blur_count_and_evaluate_need_no_torch():
    put("clip.mp4", data=drive())
    put("set/a.jpg", data=JPEG)
    put("set/a.txt", data=b"0 0.84 0.52 0.05 0.18")
    put("set/classes.txt", data=b"person")
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "torchvision", "pycocotools", "scipy", "matplotlib"]))
sys.path.insert(0, {str(ROOT)!r})
from app.cli import main
for command in "detect set --draw out/a", "blur set --out out/b", "evaluate set --metric voc":
    main([*command.split(), "--device", "cpu"])
main("count clip.mp4 --line gate=9,0,9,96 --fps 1 --out out/c.csv --device cpu".split())
"""
    assert "1 photos" in subprocess.check_output([sys.executable, "-c", program], text=True)
    assert names("out") == ["a/a.jpg", "b/a.jpg", "c.csv"]


def test_photo(run):
    line = json.loads(run("detect", SAMPLE))
    assert (line["model"], line["image"]) == ("small", {"width": 768, "height": 576})
    people = [list(d["box"].values()) for d in line["detections"] if d["label"] == "pedestrian"]
    assert overlaps([PEOPLE[0], *PEOPLE[2:]], people).min() > 0.5
    assert overlaps(people, PEOPLE).min() > 0.5


def test_model_option_chooses_the_model(run):
    small = Checkpoint.load("small")
    replace(small, spec=replace(small.spec, classes=("walker", "auto"))).save(
        Path("own.safetensors")
    )
    line = json.loads(run("detect", SAMPLE, "--model", "own.safetensors"))
    assert (line["model"], line["detections"][0]["label"] in ("walker", "auto")) == ("own", True)
    with pytest.raises(SystemExit, match=r"absent\.safetensors"):
        run("detect", SAMPLE, "--model", "absent.safetensors")


def test_evaluate_counts_a_miss_and_stores_the_threshold(run):
    """Two clear people are labelled, and two patches of bare road, so recall stops at a half."""
    boxes = [*PEOPLE[3:], (50, 400, 80, 480), (150, 400, 180, 480)]
    labels = {
        "images": [{"id": 1, "file_name": shutil.copy(SAMPLE, "photo.jpg")}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for x1, y1, x2, y2 in boxes
        ],
        "categories": [{"id": 1, "name": "person"}],
    }
    Path("set.json").write_text(json.dumps(labels))
    shutil.copy(PRESETS["small"], "own.safetensors")
    options = "--model", "own.safetensors", "--save-threshold", "--json"
    report = json.loads(run("evaluate", "set.json", "--metric", "voc", *options))
    assert 20 < report["classes"]["pedestrian"]["AP"] <= 100 * 6 / 11 + 0.1
    stored = Checkpoint.load("own.safetensors").spec.threshold
    assert stored == pytest.approx(report["best_f1_threshold"], abs=0.01)


def test_bad_setting_names_its_flag_and_its_variable(run, monkeypatch):
    monkeypatch.setenv("STREETPOOL_MAX_QUEUE", "many")
    with pytest.raises(SystemExit, match="--max-queue or STREETPOOL_MAX_QUEUE"):
        run("serve")
