"""OpenTelemetry spans and metrics, and structured logs, all made from a run's events.

Until one of them is asked for, nothing here listens and no library of theirs is loaded.
"""

import logging
import os
import sys
from functools import cache

from lattice.contracts.telemetry import Telemetry
from lattice.lir.errors import LatticeError, missing_extra

_SWITCHES = (
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
    "OTEL_TRACES_EXPORTER",
    "OTEL_METRICS_EXPORTER",
)


def start_telemetry() -> Telemetry:
    """Start what the environment asks for. A fault only warns: it may be meant for others."""
    is_enabled = os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() != "true"
    is_asked_for = any(os.environ.get(name, "none") not in ("", "none") for name in _SWITCHES)
    if os.environ.get("LATTICE_LOG") or (is_enabled and (is_asked_for or _host_traces())):
        try:
            from lattice.telemetry.observer import Observer

            return Observer()
        except ModuleNotFoundError:
            problem: Exception = missing_extra("otel", "it")
        except (LatticeError, ValueError, OSError) as error:
            problem = error
        _warn_once(f"telemetry is off: {problem}")
    return Telemetry()


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _host_traces() -> bool:
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or "opentelemetry.sdk.trace" not in sys.modules:
        return False
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
