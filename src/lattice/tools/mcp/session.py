"""One life of a server, from its start to its end, on a thread of its own.

Checking a workflow is synchronous and needs the server's schemas, while the caller's event loop
is already running. With its own loop, the server that answered the check also serves the calls.
"""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeAlias

import anyio
import mcp
from anyio.abc import ObjectReceiveStream
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from lattice.lir.values import Json
from lattice.tools.quiet import quietly

MAX_TOOLS = 10_000

_LINES_KEPT = 4
_LEAST_PATIENCE, _MOST_PATIENCE = 1.0, 5.0
_NO_HANDSHAKE = (types.METHOD_NOT_FOUND, types.UNSUPPORTED_PROTOCOL_VERSION)

Transport: TypeAlias = Callable[["Session"], AbstractAsyncContextManager[Any]]


@dataclass
class _Replies(ObjectReceiveStream[Any]):
    """Cleans the server's errors before the SDK puts them in spans of its own."""

    stream: ObjectReceiveStream[Any]
    clean: Callable[[str], str]

    async def receive(self) -> Any:
        item = await self.stream.receive()
        if isinstance(message := getattr(item, "message", None), types.JSONRPCError):
            message.error.message = self.clean(message.error.message)
        return item

    async def aclose(self) -> None:
        await self.stream.aclose()


class Session:
    """One connection to an MCP server, which runs on its own thread and event loop."""

    def __init__(
        self,
        transport: Transport,
        start_timeout: float,
        clean: Callable[[str], str],
        *,
        is_child: bool,
    ) -> None:
        self.tools: Future[list[types.Tool]] = Future()
        self.ended: Future[None] = Future()
        for each in (self.tools, self.ended):  # Many wait for each, and none may cancel it.
            each.set_running_or_notify_cancel()
        self.said: deque[str] = deque(maxlen=_LINES_KEPT)
        self.rubbish: str | None = None
        """The last line of its output that was no message."""
        self.is_over = False
        self._calls = 0
        self._transport, self._clean, self._is_child = transport, clean, is_child
        self._abandoned: asyncio.Queue[float] = asyncio.Queue(1)
        """How long a call had waited when its node's time-out, or a cancel, ended it."""
        self._loop = asyncio.new_event_loop()
        self._life: anyio.CancelScope | None = None
        threading.Thread(
            target=self._run, args=(start_timeout,), name="lattice-mcp", daemon=True
        ).start()

    async def call(
        self, tool: str, args: dict[str, Json], key: str, timeout: float
    ) -> types.CallToolResult:
        sending = self._send(tool, args, key, timeout)
        reply = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(sending, self._loop))
        try:
            while not reply.done() and not self.ended.done():
                await asyncio.wait([reply], timeout=1)  # A loop that has closed never replies.
            if not reply.done() or reply.cancelled():
                raise ConnectionClosedError(types.CONNECTION_CLOSED, "Connection closed")
            return reply.result()
        finally:
            reply.cancel()

    def retire(self) -> None:
        """Take no more calls, and end once those under way are back. Any thread may call this."""
        if self.tools.done():  # Before that, the start fails by itself, or is tried another way.
            self._soon(self._end_if_idle)

    def end(self) -> None:
        """End the session now, from any thread. `ended` says when the server has gone."""
        self._soon(self._end_now)

    def _soon(self, action: Callable[[], None]) -> None:
        self.is_over = True
        with suppress(RuntimeError):  # Its loop has closed already.
            self._loop.call_soon_threadsafe(action)

    def _end_if_idle(self) -> None:
        if self.is_over and not self._calls:
            self._end_now()

    def _end_now(self) -> None:
        if self._life is not None:
            self._life.cancel()

    async def _send(
        self, tool: str, args: dict[str, Json], key: str, timeout: float
    ) -> types.CallToolResult:
        meta: Any = {"lattice/idempotencyKey": key}
        if not self._calls:
            self.said.clear()  # What it said of earlier calls would not explain this one.
        self._calls += 1
        began = time.monotonic()
        with quietly():
            try:
                # The SDK's time-out does not cover a write to a server that has stopped reading.
                with anyio.fail_after(timeout):
                    return await self._client.call_tool(tool, args, meta=meta)
            except TimeoutError:
                await self._retire_if_stuck(timeout)
                raise
            except asyncio.CancelledError:
                with suppress(asyncio.QueueFull):
                    self._abandoned.put_nowait(max(time.monotonic() - began, _LEAST_PATIENCE))
                raise
            finally:
                self._calls -= 1
                self._end_if_idle()

    async def _retire_if_stuck(self, patience: float) -> None:
        """Retire the session if the server answers nothing, as opposed to being slow at
        one call.
        """
        with (
            anyio.move_on_after(min(patience, _MOST_PATIENCE)),
            suppress(MCPError, ValidationError),
        ):
            await self._client.list_tools()
            return
        self.is_over = True
        self._end_if_idle()

    def _run(self, start_timeout: float) -> None:
        failure: BaseException = ConnectionError()
        try:
            with quietly(), asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._live(start_timeout))
        except Exception as error:
            failure = _first_of(error)
        finally:
            self.is_over = True
            if not self.tools.done():
                self.tools.set_exception(failure)
            self.ended.set_result(None)

    async def _live(self, start_timeout: float) -> None:
        with anyio.fail_after(start_timeout) as self._life:
            if self.is_over:
                return
            if self._is_child:  # A child on an early SDK dies of the newer protocol's greeting.
                try:
                    await self._serve("legacy", self._life)
                except Exception as error:
                    if getattr(_first_of(error), "code", None) not in _NO_HANDSHAKE:
                        raise
            await self._serve("auto", self._life)

    async def _serve(self, mode: str, life: anyio.CancelScope) -> None:
        self._client = mcp.Client(
            self._streams(),
            mode=mode,
            client_info=types.Implementation(name="lattice", version=version("lattice-lre")),
            message_handler=self._notice,
            validate_tool_results=False,  # The interpreter does, against the program's schema.
            cache=None,
        )
        async with self._client:
            self.tools.set_result(await self._list_tools())
            life.deadline = math.inf
            while True:
                await self._retire_if_stuck(await self._abandoned.get())

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        async with self._transport(self) as (reading, writing):
            yield _Replies(reading, self._clean), writing

    async def _list_tools(self) -> list[types.Tool]:
        tools: list[types.Tool] = []
        cursors: set[str | None] = set()
        cursor = None
        while cursor not in cursors and len(tools) <= MAX_TOOLS:
            cursors.add(cursor)
            page = await self._client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise ValueError(f"its list of tools goes round in circles, or past {MAX_TOOLS:,}")

    async def _notice(self, message: object) -> None:
        if isinstance(message, ValidationError):
            self.rubbish = str(message.errors()[0]["input"])


def _first_of(error: BaseException) -> BaseException:
    """Unwrap the exception groups that the SDK puts around an error."""
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
