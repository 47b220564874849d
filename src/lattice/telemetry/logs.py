"""Structured logs: a JSON object a line on standard error, each with its trace and span."""

import logging
import os
import sys

import structlog
from opentelemetry.trace import Span, format_span_id, format_trace_id

from lattice.lir.errors import ConfigError, suggest
from lattice.telemetry.calls import Attributes, present

_LEVELS = {"debug": logging.DEBUG, "info": logging.INFO, "warning": logging.WARNING}


class Log:
    """Writes log lines through its own logger, leaving `logging` and structlog's defaults alone."""

    def __init__(self) -> None:
        level = os.environ.get("LATTICE_LOG", "").strip().lower()
        if level and level not in _LEVELS:
            raise ConfigError(f"LATTICE_LOG cannot be `{level}`", fix=suggest(level, _LEVELS))
        self._least = _LEVELS.get(level, logging.CRITICAL)
        self._logger = structlog.wrap_logger(
            structlog.PrintLogger(sys.stderr),
            [
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.JSONRenderer(),
            ],
            structlog.make_filtering_bound_logger(logging.DEBUG),
            dict,
        )

    def write(self, level: int, event: str, span: Span, fields: Attributes) -> None:
        if level >= self._least:
            ids = span.get_span_context()
            trace = {
                "trace_id": format_trace_id(ids.trace_id),
                "span_id": format_span_id(ids.span_id),
            }
            self._logger.log(level, event, **present(fields), **trace)
