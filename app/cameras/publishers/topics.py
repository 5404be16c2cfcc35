"""A camera's MQTT topics, and how Home Assistant's discovery is told of them."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import get_args
from urllib.parse import quote

from app.cameras.config import Camera, Mqtt
from app.cameras.events import Kind

AS_EVENT = "{{ dict(value_json, event_type=value_json.kind) | to_json }}"


class Topics:
    def __init__(self, mqtt: Mqtt, camera: Camera, labels: Sequence[str]) -> None:
        self._camera, self._labels, self._discovery = camera, labels, mqtt.discovery
        self.base = f"{mqtt.topic}/{camera.name}"
        self.status, self.events = f"{self.base}/status", f"{self.base}/events"
        self._node = re.sub(r"[^A-Za-z0-9_-]", "-", mqtt.topic) + f"_{camera.name}"
        self.entities_filter = f"{mqtt.discovery}/+/{self._node}/+/config"

    def number(self, place: str, label: str, measure: str) -> str:
        return f"{self.base}/{_level(place)}/{_level(label)}/{measure}"

    def entities(self) -> dict[str, str]:
        """Return the discovery messages by their topics."""
        common = {
            "device": {"identifiers": [self._node], "name": self._camera.name},
            "origin": {"name": "streetpool", "sw_version": version("streetpool")},
        }
        messages = {}
        for component, name, topic, own in self._entities():
            # An identifier may hold few characters, and must tell "a b" from "a_b".
            key = hashlib.sha256(topic.encode()).hexdigest()[:16]
            entity = {"name": name, "unique_id": f"{self._node}_{key}", "state_topic": topic}
            config = f"{self._discovery}/{component}/{self._node}/{key}/config"
            messages[config] = json.dumps(entity | own | common)
        return messages

    def _entities(self) -> Iterator[tuple[str, str, str, dict[str, object]]]:
        states = {"payload_on": "online", "payload_off": "offline"}
        yield "binary_sensor", "online", self.status, {"device_class": "connectivity", **states}
        events = {"event_types": get_args(Kind), "value_template": AS_EVENT}
        yield "event", "event", self.events, {**events}
        places = self._camera.places
        for place in places.counted:
            for label in self._labels:
                for measure in ("in", "out", "inside") if place in places.zones else ("in", "out"):
                    kind = "measurement" if measure == "inside" else "total_increasing"
                    own: dict[str, object] = {
                        "state_class": kind,
                        "availability_topic": self.status,
                    }
                    topic = self.number(place.name, label, measure)
                    yield "sensor", f"{place.name} {label} {measure}", topic, own


def _level(name: str) -> str:
    """Keep a name one level of a topic, and no wildcard."""
    return re.sub(r"[/+#%\x00-\x1f]", lambda found: quote(found[0], safe=""), name)
