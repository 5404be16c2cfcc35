import errno
import shutil
import signal
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from models import InputError
from models.checkpoint import Checkpoint
from models.training import loop
from models.training.signals import uninterrupted
from models.training.state import Run

pytestmark = pytest.mark.usefixtures("_no_export")


@pytest.fixture
def interrupt(monkeypatch):
    """Run until a signal comes in the middle of the second step."""

    def signalling(run):
        if run.progress.steps == 2:
            signal.raise_signal(signal.SIGTERM)
        update(run)

    def interrupt(options):
        with monkeypatch.context() as patch:
            patch.setattr(Run, "update_average", signalling)
            with pytest.raises(KeyboardInterrupt):
                loop.train(options)

    update = Run.update_average
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    yield interrupt
    signal.signal(signal.SIGTERM, previous)


def test_terminated_run_resumes_to_the_same_weights(options, interrupt, tmp_path, monkeypatch):
    def saving(run, path):
        maps = Path("/proc/self/maps")  # Windows cannot replace a file that is mapped.
        assert not (maps.exists() and str(path) in maps.read_text())
        save(run, path)

    save, options = Run.save, replace(options, retain=0.5)
    monkeypatch.setattr(Run, "save", saving)
    loop.train(whole := replace(options, out=tmp_path / "whole.safetensors"))
    interrupt(options)
    assert Checkpoint.load(options.out).spec.crops_seen == 4
    loop.train(replace(options, resume=True))
    assert Checkpoint.load(options.out).fingerprint() == Checkpoint.load(whole.out).fingerprint()
    assert (tmp_path / "out.csv").read_text() == (tmp_path / "whole.csv").read_text()
    with pytest.raises(InputError, match="nothing to resume"):
        loop.train(replace(options, resume=True))


def test_only_the_same_run_can_be_resumed(options, interrupt, other_shapes, tmp_path):
    interrupt(options)
    for change, message in [
        ({"resume": False}, "add --resume"),
        ({"steps": 1, "pooling": "lp"}, "had --steps 3, --pooling unset"),
        ({"retain": 0.5}, "had --retain unset"),
        ({"data": other_shapes}, "other photos, labels"),
        ({"val": other_shapes}, "other photos, labels"),
        ({"mapping": {"car": "van"}}, "other photos, labels"),
    ]:
        with pytest.raises(InputError, match=message):
            loop.train(replace(options, **{"resume": True} | change))
    moved = shutil.copytree(options.data.parent, tmp_path / "moved") / options.data.name
    loop.train(replace(options, resume=True, data=moved))


@pytest.mark.parametrize("name", ["out.safetensors", "out.csv", "out.png"])
def test_earlier_output_is_kept_without_overwrite(options, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    with pytest.raises(InputError, match=f"{name} exists"):
        loop.train(options)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_overwrite_replaces_a_model_but_never_an_input(options):
    shutil.copy(options.start, options.out)
    with pytest.raises(InputError, match="is an input"):
        loop.train(replace(options, start=str(options.out), overwrite=True))
    loop.train(replace(options, steps=1, overwrite=True))
    assert Checkpoint.load(options.out).spec.crops_seen == 2


def test_disk_too_small_for_the_run_stops_it_at_the_start(options, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
    with pytest.raises(OSError, match=r"cannot write .*out.safetensors: a run needs \d+ MB"):
        loop.train(options)
    assert not list(tmp_path.iterdir())


def test_failure_after_the_last_step_loses_no_training(options, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(loop, "with_export", full)
        with pytest.raises(OSError, match="No space"):
            loop.train(options)
    monkeypatch.setattr(loop, "_step", None)
    loop.train(replace(options, resume=True))
    assert Checkpoint.load(options.out).spec.crops_seen == 6


def test_second_ctrl_c_does_not_wait():
    reached = []

    def impatient():
        with uninterrupted():
            for i in range(2):
                signal.raise_signal(signal.SIGINT)
                reached.append(i)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        impatient()
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler
    assert reached == [0]
