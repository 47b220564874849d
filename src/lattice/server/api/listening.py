"""Serves the app on a socket until a signal comes."""

import errno
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn

from lattice.lir.errors import UsageError
from lattice.server.api.access import Access
from lattice.server.api.app import create_app
from lattice.server.api.state import ServerState

_GRACE_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        if number == errno.EADDRINUSE:
            fix = "stop what is using it, or give another --port; --port 0 picks a free one"
            raise UsageError(f"port {port} is in use on {host}", fix=fix) from None
        cause = os.strerror(number).lower() if number > 0 else "there is no such host"
        problem = f"cannot listen on {host}, port {port}: {cause}"
        raise UsageError(problem, fix="check --host and --port") from None
    # Connections inherit this. Without it, each response's body waits 40 ms behind its head.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve(
    server: ServerState, access: Access, listener: socket.socket, on_ready: Callable[[], None]
) -> None:
    config = uvicorn.Config(
        create_app(server, access),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=75,  # Longer than proxies keep theirs, so that they close first.
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    await _Server(config, server, on_ready).serve([listener])


class _Server(uvicorn.Server):
    """A Uvicorn server with Lattice's own start-up, shutdown and signal handling."""

    def __init__(
        self, config: uvicorn.Config, server: ServerState, on_ready: Callable[[], None]
    ) -> None:
        super().__init__(config)
        self._server = server
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._server.closing.set()  # Streams and waits end now, and do not use up the grace.
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Handle the signals here.

        Uvicorn would raise the signal again, before the calls under way are back.
        """
        stops = (signal.SIGINT, signal.SIGTERM)

        def stop(*_: object) -> None:
            self.should_exit = True
            for each in stops:
                signal.signal(each, signal.SIG_DFL)  # A second one ends the process at once.

        for each in stops:
            signal.signal(each, stop)
        yield
