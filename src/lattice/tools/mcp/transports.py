"""The two transports to an MCP server: a child process, and streamable HTTP."""

import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import httpx2
from mcp import StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from lattice.tools.environment import expanded
from lattice.tools.http import address
from lattice.tools.mcp.session import Session
from lattice.tools.replies import NOT_NOW

_KEEPER = Path(__file__).with_name("keeper.py")
_LONGEST_LINE = 65_536
_LAST_WORDS_SECONDS = 0.5


class TurnedAway(httpx2.RequestError):
    """A server's refusal, raised so that the SDK, which hides the status, passes it on."""

    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(f"{response.status_code} {response.reason_phrase}")
        self.response = response


@asynccontextmanager
async def over_stdio(
    owner: str, command: Sequence[str], env: Mapping[str, str], folder: Path, session: Session
) -> AsyncIterator[Any]:
    """Connect to a child process.

    Its standard error goes to the session, as it may hold secrets.
    """
    command = [expanded(word, owner) for word in command]
    given = {name: expanded(value, owner) for name, value in env.items()}
    if os.name == "posix":  # On Windows the SDK's job object does the keeper's work.
        command = [sys.executable, "-I", "-S", str(_KEEPER), str(os.getpid()), *command]
    server = StdioServerParameters(
        command=command[0], args=list(command[1:]), env=given, cwd=folder
    )
    reading, writing = os.pipe()

    def listen() -> None:
        with os.fdopen(reading, encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(_LONGEST_LINE):
                if line.strip():
                    session.said.append(line.strip())
        session.retire()

    listener = threading.Thread(target=listen, name="lattice-mcp-stderr", daemon=True)
    listener.start()
    try:
        with os.fdopen(writing, "w") as errors:
            async with stdio_client(server, errors) as streams:
                errors.close()  # So the pipe ends when the server does.
                yield streams
    finally:
        listener.join(_LAST_WORDS_SECONDS)


@asynccontextmanager
async def over_http(
    owner: str,
    url: str,
    headers: Callable[[], Mapping[str, str]],
    max_bytes: int,
    _session: Session,
) -> AsyncIterator[Any]:
    """Connect over HTTP. The SDK follows a redirect only within the URL's origin."""
    url = str(address(expanded(url, owner), owner))

    async def notice_refusal(response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.status_code in (401, 403, 407, *NOT_NOW):
            raise TurnedAway(response)

    client = httpx2.AsyncClient(
        headers=dict(headers()),
        timeout=httpx2.Timeout(10, read=None),
        # A kept connection may be closed just as we write, which would leave a call in doubt.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=0),
        event_hooks={"response": [notice_refusal]},
    )
    room = 4 * max_bytes + 2**20  # A result comes twice, and once as escaped text.
    transport = streamable_http_client(
        url, http_client=client, max_sse_event_size=room, keep_open_on_network_error=True
    )
    async with client, transport as streams:
        yield streams
