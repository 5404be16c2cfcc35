import pytest

from app import cli
from models import Detector
from models.spec import ModelSpec, NetworkConfig
from tests.app.cli.marks import MarkFinder


@pytest.fixture(autouse=True)
def _empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Run a command, and return its standard output."""

    def run(*arguments):
        cli.main([str(each) for each in arguments])
        return capsys.readouterr().out

    return run


@pytest.fixture
def finder(monkeypatch):
    """Make the commands load a detector whose right answers are known."""

    def load(*_, **__):
        return Detector("marks", ModelSpec(NetworkConfig(), finder.classes), finder, "cpu", "none")

    finder = MarkFinder()
    monkeypatch.setattr(Detector, "load", load)
    return finder
