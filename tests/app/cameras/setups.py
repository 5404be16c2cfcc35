"""Writing a configuration, and reading what a service with cameras tells."""

import json
import time

import pytest

from app.cameras.config import load_config
from tests.app.cameras.scenes import BAY, GATE

YARD = {"fps": 10, "labels": "person", "lines": {"gate": GATE}, "zones": {"bay": BAY}}


def configure(folder, cameras, **others):
    """Write the file. A camera is given by its options, or by its URL alone."""
    given = {k: v if isinstance(v, dict) else {"url": v} for k, v in cameras.items()}
    config = {"cameras": {name: YARD | own for name, own in given.items()}, **others}
    (path := folder / "cameras.yaml").write_text(json.dumps(config, default=str))
    return path


def yard(folder, **options):
    """Return a camera that is never opened."""
    (clip := folder / "unread.mp4").touch()
    return load_config(configure(folder, {"yard": {"url": clip, **options}})).cameras[0]


def status(client, name="yard"):
    return next(each for each in client.get("/cameras").json() if each["name"] == name)


def first_event(client, headers=None, params=None, **wanted):
    """Return the first server-sent event that has the wanted values."""
    deadline = time.monotonic() + 120
    with client.stream("GET", "/events", headers=headers, params=params) as reply:
        for line in reply.iter_lines():
            assert time.monotonic() < deadline, "it never happened"
            if line.startswith("data:") and wanted.items() <= (e := json.loads(line[5:])).items():
                return e
    pytest.fail("the stream ended")
