"""Where spans and metrics go: the host's providers if it has set any, and else our own.

Ours are never made global, and never hold a process up for long.
"""

import os
import threading
import time
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExportResult

from lattice.lir.errors import ConfigError

PATIENCE_SECONDS = 1.0
"""A flush is given up after this long with nothing delivered."""

_QUEUED_SPANS = 65_536
"""The SDK's 2,048 would drop most of a quick batch."""
_PROTOCOLS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}


class _Noticing:
    """An exporter that says when it last delivered."""

    def __init__(self, exporter: Any) -> None:
        self.delivered_at = 0.0
        self.shutdown = exporter.shutdown
        self._exporter = exporter

    def export(self, spans: Any) -> Any:
        if (result := self._exporter.export(spans)) is SpanExportResult.SUCCESS:
            self.delivered_at = time.monotonic()
        return result


class OwnProviders:
    def __init__(self) -> None:
        resource = Resource.create()
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "lattice"}))
        self._exporters: list[Any] = [_Noticing(each) for each in _exporters("traces")]
        self.tracers = TracerProvider(resource=resource, shutdown_on_exit=False)
        size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUED_SPANS
        for exporter in self._exporters:
            self.tracers.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=size))
        readers = [PeriodicExportingMetricReader(each) for each in _exporters("metrics")]
        self.meters = MeterProvider(readers, resource, shutdown_on_exit=False)
        self._flushing: list[threading.Thread] = []

    def flush(self) -> None:
        if any(thread.is_alive() for thread in self._flushing):
            return  # The collector has not answered since last time.
        flushes = (self.tracers.force_flush, self.meters.force_flush)
        self._flushing = [threading.Thread(target=each, daemon=True) for each in flushes]
        began = time.monotonic()
        for thread in self._flushing:
            thread.start()
        for thread in self._flushing:
            while thread.is_alive() and (left := self._patience_left(began)) > 0:
                thread.join(left)

    def _patience_left(self, began: float) -> float:
        latest = max([began, *(each.delivered_at for each in self._exporters)])
        return float(latest + PATIENCE_SECONDS - time.monotonic())


def providers() -> tuple[trace.TracerProvider, metrics.MeterProvider, OwnProviders | None]:
    if not isinstance(hosts := trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return hosts, metrics.get_meter_provider(), None
    own = _own(frozenset(each for each in os.environ.items() if each[0].startswith("OTEL_")))
    return own.tracers, own.meters, own


@cache
def _own(_settings: frozenset[tuple[str, str]]) -> OwnProviders:
    return OwnProviders()


def _exporters(signal: str) -> list[Any]:
    def setting(name: str) -> str:
        own, shared = f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", f"OTEL_EXPORTER_OTLP_{name}"
        return (os.environ.get(own) or os.environ.get(shared, "")).strip()

    variable = f"OTEL_{signal.upper()}_EXPORTER"
    named = os.environ.get(variable) or ("otlp" if setting("ENDPOINT") else "none")
    protocol = setting("PROTOCOL") or "http/protobuf"
    exporters = []
    for name in {each.strip() for each in named.split(",")} - {"none"}:
        name = _PROTOCOLS.get(protocol, protocol) if name == "otlp" else name
        if not (found := entry_points(group=f"opentelemetry_{signal}_exporter", name=name)):
            fix = "install it; for gRPC, that is opentelemetry-exporter-otlp-proto-grpc"
            raise ConfigError(f"no exporter `{name}` is installed for {signal}", fix=fix)
        exporters.append(next(iter(found)).load()())
    return exporters
