"""The real command, with the real model, between a real RTSP server and a real broker."""

import json
import sqlite3
from contextlib import closing

from tests.app.cameras.scenes import creeping, save
from tests.app.cameras.setups import configure, first_event, status
from tests.app.servers import STREETPOOL, in_process, wait_until


def test_change_of_size_and_sigkill(tmp_path, media_server, broker):
    small, large = (save(tmp_path / f"{s[0]}.mp4", creeping(s)) for s in [(320, 240), (480, 360)])
    cameras = {
        "yard": {"url": media_server.url("a"), "size": 320},
        "locked": media_server.url("a", "hunter2"),
    }
    command = STREETPOOL, "serve", "--cameras", configure(tmp_path, cameras, mqtt=broker.settings)
    with broker.listening() as messages, (tmp_path / "log").open("w") as log:
        with in_process(*command, stderr=log) as client:
            with media_server.showing("a", small):
                crossing = first_event(client, kind="crossed")
            with media_server.showing("a", large):
                wait_until(lambda: status(client)["lines"]["gate"] == [240, 360, 240, 0])
                first_event(client, kind="crossed")
                assert "password" in status(client, "locked")["error"]
                told = client.get("/cameras").text + client.get("/metrics").text
                assert dict(messages)["streetpool/yard/status"] == "online"
                client.process.kill()
        wait_until(lambda: dict(messages)["streetpool/yard/status"] == "offline")

        with in_process(*command, stderr=log) as client:
            assert first_event(client, {"Last-Event-ID": str(crossing["id"] - 1)}) == crossing
            rows = client.get("/cameras/yard/counts").json()
            client.process.terminate()
            client.process.wait(60)

    events = [json.loads(text) for topic, text in messages if topic.endswith("/events")]
    counted = sum(row["in"] + row["out"] for row in rows if row["in"] is not None)
    assert counted >= len({each["id"] for each in events if each["direction"]}) > 0
    assert rows[-1]["in"] is None
    with closing(sqlite3.connect(tmp_path / "counts.db")) as db:
        told += "".join(db.iterdump()) + str(messages) + (tmp_path / "log").read_text()
    assert "Camera locked is offline" in told
    assert not [word for word in ("s3cr", "hunter2", "Traceback") if word in told]
