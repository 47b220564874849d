"""Keeps the HTTP and MCP libraries from logging our calls.

They log whole URLs and unparsed lines, either of which may hold a secret. What the host
application does with the same libraries is logged as before.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOGGERS = (
    *("httpx2", "httpcore2.connection", "httpcore2.http11", "httpcore2.proxy"),
    *("client", "mcp.client.client", "mcp.client.stdio", "mcp.client.streamable_http"),
    "mcp.shared.jsonrpc_dispatcher",
)
_is_ours = ContextVar("is_ours", default=False)


def _is_anothers(_record: logging.LogRecord) -> bool:
    return not _is_ours.get()


@contextmanager
def quietly() -> Iterator[None]:
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_is_anothers)
    token = _is_ours.set(True)
    try:
        yield
    finally:
        _is_ours.reset(token)
