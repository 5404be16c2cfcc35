"""Prometheus metrics, and one log line for each request."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

log = logging.getLogger(__name__)

SECONDS = (0.002, 0.005, 0.01, 0.02, 0.035, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "streetpool_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self.request_seconds = Histogram(
            "streetpool_request_seconds",
            "Time to answer.",
            ["route"],
            registry=registry,
            buckets=SECONDS,
        )
        self.stage_seconds = Histogram(
            "streetpool_stage_seconds",
            "Time in a stage.",
            ["stage"],
            registry=registry,
            buckets=SECONDS,
        )
        self.queue_depth = Gauge(
            "streetpool_queue_depth", "Requests waiting or running.", registry=registry
        )
        self.detections = Counter(
            "streetpool_detections", "Objects reported.", ["label"], registry=registry
        )

    @contextmanager
    def stage(self, name: str, milliseconds: dict[str, float]) -> Iterator[None]:
        """Time a stage, both for Prometheus and into a request's own record."""
        began = time.perf_counter()
        yield
        seconds = time.perf_counter() - began
        self.stage_seconds.labels(name).observe(seconds)
        milliseconds[name] = round(1000 * seconds, 1)


class Observe:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def reply(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, reply)
        finally:
            seconds = time.perf_counter() - began
            # The route and not the path, so that callers cannot mint label values.
            route = getattr(scope.get("route"), "path", "other")
            self.metrics.requests.labels(route, status).inc()
            self.metrics.request_seconds.labels(route).observe(seconds)
            # No query and no header is logged: either may hold a key.
            client, path = (scope.get("client") or "-")[0], quote(scope["path"][:200])
            log.info("%s %s %s %d %.1f ms", client, scope["method"], path, status, 1000 * seconds)
