"""Each camera's Prometheus metrics, read from its watcher when they are asked for."""

from collections.abc import Iterable

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from app.cameras.watcher import Watcher


class CameraMetrics(Collector):
    def __init__(self, watchers: Iterable[Watcher]) -> None:
        self._watchers = watchers

    def collect(self) -> Iterable[Metric]:
        online = _gauge("online", "1 while it is watched.")
        fps = _gauge("fps", "Pictures looked at in a second.")
        lag = _gauge("lag_seconds", "From a picture's arrival to its events.")
        inside = _gauge("inside", "Objects in a zone.", "place", "label")
        pictures = _counter("pictures", "Pictures looked at.", "outcome")
        events = _counter("events", "Events reported.", "kind", "place", "label", "direction")
        for watcher in self._watchers:
            name = watcher.camera.name
            online.add_metric([name], watcher.online)
            fps.add_metric([name], watcher.fps)
            if watcher.online:
                lag.add_metric([name], watcher.lag)
            for where, number in watcher.inside.items():
                inside.add_metric([name, *where], number)
            for outcome, number in watcher.pictures.items():
                pictures.add_metric([name, outcome], number)
            for what, number in watcher.totals.items():
                events.add_metric([name, *(each or "" for each in what)], number)
        return online, fps, lag, inside, pictures, events


def _gauge(name: str, about: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"streetpool_camera_{name}", about, labels=["camera", *labels])


def _counter(name: str, about: str, *labels: str) -> CounterMetricFamily:
    return CounterMetricFamily(f"streetpool_camera_{name}", about, labels=["camera", *labels])
