"""A collector that takes OTLP over HTTP, as a real one does."""

import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(each) for each in value.array_value.values]
    return getattr(value, kind)


def attributes(holder):
    return {each.key: plain(each.value) for each in holder.attributes}


@dataclass
class Span:
    proto: object
    collector: "Collector"

    def __getattr__(self, name):
        return getattr(self.proto, name)

    def __getitem__(self, key):
        return attributes(self.proto).get(key)

    @property
    def parent(self):
        return next((s for s in self.collector.spans if s.span_id == self.parent_span_id), None)

    @property
    def ancestry(self):
        return [*self.parent.ancestry, self.name] if self.parent else [self.name]


class Collector:
    def __init__(self):
        self.spans, self.metrics, self.received, self.headers = [], {}, b"", {}
        self.takes_metrics = True

    def named(self, name):
        return sorted(
            (s for s in self.spans if s.name == name), key=lambda s: s.start_time_unix_nano
        )

    def take(self, path, body):
        self.received += body
        if path == "/v1/traces":
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.service = attributes(resource.resource)["service.name"]
                self.spans += [Span(s, self) for scope in resource.scope_spans for s in scope.spans]
            return
        for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
            for metric in (each for scope in resource.scope_metrics for each in scope.metrics):
                points = getattr(metric, metric.WhichOneof("data")).data_points
                self.metrics[metric.name] = [(attributes(point), point) for point in points]


@pytest.fixture
def collector(monkeypatch):
    collected = Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            collected.headers = self.headers
            collected.take(self.path, self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200 if collected.takes_metrics or "traces" in self.path else 404)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("OTEL_METRIC_EXPORT_INTERVAL", "3600000")
        yield collected
        server.shutdown()
