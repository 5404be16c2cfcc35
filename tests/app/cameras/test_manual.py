import json
import subprocess

from app.cameras.config import load_config
from tests.app.cameras.scenes import creeping, save
from tests.app.cameras.setups import first_event
from tests.app.servers import in_thread
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs/cameras.md"


def test_first_command_counts_people_in_a_clip(tmp_path, detector):
    save(tmp_path / "clip.mp4", creeping((640, 480)))
    write, serve = blocks(PAGE, "sh")[0].split("&&")
    subprocess.run(write, shell=True, check=True, cwd=tmp_path)
    with in_thread(detector, cameras=tmp_path / serve.split()[-1]) as client:
        crossing = first_event(client, kind="crossed", label="pedestrian")
    assert list(crossing) == list(json.loads(blocks(PAGE, "json")[0]))


def test_example_configuration_is_valid(tmp_path, monkeypatch):
    monkeypatch.setenv("YARD_PASSWORD", "secret")
    (path := tmp_path / "cameras.yaml").write_text(blocks(PAGE, "yaml")[0])
    assert [camera.name for camera in load_config(path).cameras] == ["yard"]
