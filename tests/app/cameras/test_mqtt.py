import json
import re
import threading

from paho.mqtt.client import Client

from app.cameras.publishers import mqtt
from tests.app.cameras.scenes import GATE
from tests.app.cameras.setups import configure, first_event, status
from tests.app.servers import in_thread, wait_until

STATUS = "streetpool/yard/status"


def entities(messages):
    latest = {topic: text for topic, text in messages if topic.startswith("homeassistant/")}
    return {topic: json.loads(text) for topic, text in latest.items() if text}


def test_every_entity_gets_a_state_and_a_removed_one_is_withdrawn(tmp_path, broker, walk, blocks):
    cameras = {"yard": {"url": walk, "lines": {"a/#+": GATE}}}
    config = configure(tmp_path, cameras, mqtt=broker.settings)
    with broker.listening() as messages:
        with in_thread(blocks, cameras=config) as client:
            crossing = first_event(client, kind="crossed")
            wait_until(lambda: ("streetpool/yard/events", json.dumps(crossing)) in messages)
        wait_until(lambda: dict(messages)[STATUS] == "offline")
        assert int(dict(messages)[f"streetpool/yard/a%2F%23%2B/pedestrian/{crossing['direction']}"])
        found = entities(messages)
        assert len({each["unique_id"] for each in found.values()}) == 2 + 2 + 3
        for topic, entity in found.items():
            assert re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic, re.ASCII)
            assert entity["state_topic"] in dict(messages)

        configure(tmp_path, {"yard": {"url": walk, "lines": {}}}, mqtt=broker.settings)
        with in_thread(blocks, cameras=config):
            wait_until(lambda: len(entities(messages)) == 2 + 3)


def test_restarted_broker_is_told_what_it_missed(tmp_path, broker, walk, blocks, monkeypatch):
    # Events are not retained, so the service must not be back before the listener is.
    may_connect, connect = threading.Event(), Client.reconnect
    monkeypatch.setattr(mqtt, "Client", type("Held", (Client,), {}))
    mqtt.Client.reconnect = lambda self: may_connect.wait(120) and connect(self)
    config = configure(tmp_path, {"yard": walk}, mqtt=broker.settings)
    with in_thread(blocks, cameras=config) as client:
        with broker.listening() as messages:
            may_connect.set()
            wait_until(lambda: (STATUS, "online") in messages)
        may_connect.clear()
        broker.kill()
        missed = first_event(client, kind="crossed")
        broker.start()
        with broker.listening() as messages:
            may_connect.set()
            wait_until(lambda: (STATUS, "online") in messages and len(entities(messages)) == 7)
            wait_until(lambda: ("streetpool/yard/events", json.dumps(missed)) in messages)


def test_wrong_password_is_logged_and_stops_no_camera(tmp_path, broker, walk, blocks, caplog):
    config = configure(tmp_path, {"yard": walk}, mqtt=broker.settings | {"password": "hunter2"})
    with in_thread(blocks, cameras=config) as client:
        wait_until(lambda: "broker refuses: Not authorized" in caplog.text)
        wait_until(lambda: status(client)["online"])
    assert "hunter2" not in caplog.text
