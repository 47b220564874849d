"""Exports spans and metrics, through the host's providers if it has any, or else our own.

Ours are never made global, and never hold a process up for long.
"""

import logging
import os
import threading
import time
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import entry_points
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from lattice.lir.errors import ConfigError

PATIENCE_SECONDS = 1.0
"""A flush is given up after this long with nothing delivered."""

_QUEUED_SPANS = 65_536
"""The SDK's 2,048 would drop most of a quick batch."""
_PROTOCOLS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_SECONDS_BETWEEN_WARNINGS = 600
_POLL_SECONDS = 0.01

_exporting = threading.local()


class _Channel:
    """Tracks how one signal's exports are faring, and so how long to wait for them."""

    def __init__(self, signal: str, warn: Callable[[str, str], None]) -> None:
        self.exporters = _exporters(signal)
        self._warn = partial(warn, signal)
        self._delivered_at = self._flushed_at = 0.0
        self._is_retrying = False
        self._flushing = threading.Thread()
        for exporter in self.exporters:
            logging.getLogger(type(exporter).__module__).addFilter(_is_not_ours)
            exporter.export = partial(self._export, exporter.export)

    def _export(self, export: Callable[..., Any], *batch: object, **options: object) -> Any:
        _exporting.channel = self
        try:
            if (result := export(*batch, **options)).name == "SUCCESS":
                self._delivered_at = time.monotonic()
            return result
        finally:
            _exporting.channel, self._is_retrying = None, False

    def complain(self, complaint: str) -> None:
        self._warn(complaint)
        self._is_retrying = True

    def begin(self, flush: Callable[[], object]) -> None:
        if not self._flushing.is_alive():
            self._flushed_at = time.monotonic()
            self._flushing = threading.Thread(target=flush, daemon=True)
            self._flushing.start()

    def wait(self) -> None:
        """Wait for the export, unless the collector is refusing and has never taken anything."""
        while self._flushing.is_alive() and (self._delivered_at or not self._is_retrying):
            if time.monotonic() > max(self._flushed_at, self._delivered_at) + PATIENCE_SECONDS:
                return self._warn("it does not answer")
            self._flushing.join(_POLL_SECONDS)
        return None


def _is_not_ours(record: logging.LogRecord) -> bool:
    """Filter out our exporters' logs of every retry, and keep the host's."""
    channel = getattr(_exporting, "channel", None)
    if channel is None or record.levelno < logging.WARNING:
        return True
    channel.complain(record.getMessage())
    return False


class OwnProviders:
    """The tracer and meter providers that Lattice sets up where the host has none."""

    def __init__(self) -> None:
        resource = Resource.create()
        if str(resource.attributes["service.name"]).startswith("unknown_service"):
            resource = resource.merge(Resource({"service.name": "lattice"}))
        self._traces = _Channel("traces", self._warn)
        self._metrics = _Channel("metrics", self._warn)
        self._quiet_until = 0.0
        self.tracers = TracerProvider(resource=resource, shutdown_on_exit=False)
        size = None if os.environ.get("OTEL_BSP_MAX_QUEUE_SIZE") else _QUEUED_SPANS
        for exporter in self._traces.exporters:
            self.tracers.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=size))
        readers = [PeriodicExportingMetricReader(each) for each in self._metrics.exporters]
        self.meters = MeterProvider(readers, resource, shutdown_on_exit=False)

    def flush(self) -> None:
        self._traces.begin(self.tracers.force_flush)
        self._metrics.begin(self.meters.force_flush)
        self._traces.wait()
        self._metrics.wait()

    def _warn(self, signal: str, why: str) -> None:
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + _SECONDS_BETWEEN_WARNINGS
            message = "runs go on, but the OpenTelemetry collector is not taking %s: %s"
            logging.getLogger(__package__).warning(message, signal, why)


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
