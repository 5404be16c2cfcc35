import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.app.cli.marks import put
from tests.pictures import JPEG

ON_MARK, ELSEWHERE = "0.375 0.5 0.25 0.667", "0.9 0.5 0.1 0.5"


@pytest.fixture(autouse=True)
def _labels(_empty_folder):
    put("set/a.png")
    Path("set/classes.txt").write_text("Van\ncone\ncar\n")
    Path("set/a.txt").write_text(f"0 {ON_MARK}\n1 {ELSEWHERE}\n")


def recalls(run, *options):
    report = json.loads(run("evaluate", "set", "--json", *options))
    return {name: figures["recall"] for name, figures in report["classes"].items()}


def test_scores_follow_the_models_classes_by_name(run, finder):
    finder.classes = "cone", "van"
    assert recalls(run) == {"cone": 0, "van": 100}
    assert recalls(run, "--classes", "van") == {"van": 100}


def test_mapping_lets_a_van_count_as_a_car(run, finder):
    with pytest.raises(SystemExit, match="no pedestrian or car box"):
        recalls(run)
    assert recalls(run, "--map", "van=car") == {"car": 100}


def test_threshold_is_not_stored_in_a_preset(run, finder):
    with pytest.raises(SystemExit, match="needs a checkpoint's path"):
        recalls(run, "--save-threshold")


def test_plain_install_scores_by_vocs_rule_and_says_what_cocos_needs():
    put("set/a.png", data=JPEG)
    program = """
import sys
sys.modules |= dict.fromkeys(["torch", "pycocotools"])
from app.cli import main
for metric in ("voc", "coco"):
    main(["evaluate", "set", "--map", "van=car", "--size", "64", "--metric", metric])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "1 photos" in done.stdout, done.stderr
    assert "needs pycocotools: install" in done.stderr.splitlines()[-1]
