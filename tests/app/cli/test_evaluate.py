import json
import sys
from pathlib import Path

import pytest

from tests.app.cli.marks import put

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


def test_without_pycocotools_vocs_rule_works_and_cocos_says_what_it_needs(run, finder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycocotools", None)
    assert recalls(run, "--map", "van=car", "--metric", "voc") == {"car": 100}
    with pytest.raises(SystemExit, match="needs pycocotools: install"):
        recalls(run, "--map", "van=car")
