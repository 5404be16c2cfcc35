"""One camera's events and numbers over MQTT.

Each camera has its own connection, so that its last will marks it offline, whichever process
owns it.
"""

import logging
import threading
from collections.abc import Sequence
from typing import Any, Self

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from app.cameras.config import Mqtt
from app.cameras.events import CameraEvent
from app.cameras.publishers.topics import Topics
from app.cameras.watcher import Watcher

log = logging.getLogger(__name__)

# So many events wait for a broker that is away. Later ones are only stored.
MOST_WAITING = 10_000
KEEP_ALIVE, LONGEST_PAUSE = 30, 15


class Publisher:
    """Call it with new events. It never waits for the broker."""

    def __init__(self, mqtt: Mqtt, watcher: Watcher) -> None:
        self._watcher, self._topics = watcher, Topics(mqtt, watcher.camera, watcher.labels)
        self._entities = self._topics.entities()
        self._retained: dict[str, str] = {}
        self._lock, self._trouble = threading.Lock(), ""
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        password = mqtt.password.get_secret_value() if mqtt.password else None
        client.username_pw_set(mqtt.username, password)
        if mqtt.tls:
            client.tls_set()
        client.will_set(self._topics.status, "offline", qos=1, retain=True)
        client.max_queued_messages_set(MOST_WAITING)
        client.reconnect_delay_set(max_delay=LONGEST_PAUSE)
        client.on_connect, client.on_message = self._on_connect, self._on_entity
        client.on_connect_fail = lambda *_: self._complain("cannot be reached")
        client.connect_async(mqtt.host, mqtt.port or (8883 if mqtt.tls else 1883), KEEP_ALIVE)

    def __enter__(self) -> Self:
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._publish_state()
        self._client.disconnect()
        self._client.loop_stop()

    def __call__(self, events: Sequence[CameraEvent]) -> None:
        self._publish_state()
        for event in events:
            self._client.publish(self._topics.events, event.as_json(), qos=1)

    def _publish_state(self, *, anew: bool = False) -> None:
        """Send what has changed. An old state is of no use, so none waits for the broker."""
        with self._lock:
            state = self._state()
            for topic, text in state.items():
                if anew or self._retained.get(topic) != text:
                    self._client.publish(topic, text, retain=True)
            self._retained = state

    def _state(self) -> dict[str, str]:
        watcher, topic = self._watcher, self._topics.number
        numbers = {topic(*where, "inside"): number for where, number in watcher.inside.items()}
        for (_, place, label, direction), number in watcher.totals.items():
            if place and label and direction:
                numbers[topic(place, label, direction)] = number
        status = {self._topics.status: "online" if watcher.online else "offline"}
        return {name: str(number) for name, number in numbers.items()} | status

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            return self._complain(f"refuses: {reason}")
        log.info("Camera %s is connected to the MQTT broker.", self._watcher.camera.name)
        self._trouble = ""
        for topic, text in self._entities.items():
            client.publish(topic, text, retain=True)
        self._publish_state(anew=True)
        client.subscribe(self._topics.entities_filter)

    def _on_entity(self, client: Client, _: Any, message: MQTTMessage) -> None:
        """Withdraw an entity that an earlier configuration has left with the broker."""
        if message.retain and message.topic not in self._entities:
            client.publish(message.topic, retain=True)

    def _complain(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.warning("Camera %s: the MQTT broker %s.", self._watcher.camera.name, trouble)
        self._trouble = trouble
