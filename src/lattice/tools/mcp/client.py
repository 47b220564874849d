"""A configured server: started when first needed, and again whenever it has died."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import httpx2
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from pydantic import ValidationError

from lattice.contracts.tools import NotSetUp, ToolContext, ToolError, ToolIdentity, ToolResult
from lattice.lir.program import EffectKind, Signature
from lattice.lir.schema import Schema
from lattice.lir.values import Json, as_text
from lattice.tools import replies
from lattice.tools.mcp import shapes
from lattice.tools.mcp.session import Session, Transport
from lattice.tools.mcp.transports import TurnedAway
from lattice.util import secrets
from lattice.util.crashes import SharedChild

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_LAST_WORDS_SECONDS = 1.0


@dataclass
class McpServer:
    """One configured MCP server: its tools' signatures, and the session that calls them."""

    name: str
    transport: Transport
    is_child: bool
    secrets: Callable[[], Iterable[str]]
    effects: Mapping[str, EffectKind]
    facts: tuple[str, ...]
    results: Mapping[str, Schema]
    timeout: float
    start_timeout: float
    max_bytes: int
    identity: Callable[[str], ToolIdentity]
    """Of one of its tools, by name."""

    def __post_init__(self) -> None:
        self._owner = f"the MCP server `{self.name}`"
        self._child = SharedChild()
        self._sessions: list[Session] = []
        self._lister: Session | None = None
        self._listed: dict[str, types.Tool] = {}
        self._signatures: dict[str, Signature] = {}
        self._failure: tuple[float, NotSetUp] | None = None

    def tools(self) -> dict[str, "McpTool"]:
        """List the server's tools, blocking while it starts."""
        if self._failure and time.monotonic() < self._failure[0]:
            raise self._failure[1].with_traceback(None)
        began, session = time.monotonic(), self._session()
        try:
            self._take_list(session)
        except NotSetUp as error:
            # Resuming a thousand runs must not wait for a thousand failed starts.
            self._failure = (2 * time.monotonic() - began, error)
            raise
        return {name: McpTool(self, name) for name in self._listed}

    def signature(self, name: str) -> Signature:
        """Return a tool's signature as the server last listed it, built on first use."""
        if name not in self._signatures:
            if (tool := self._listed.get(name)) is None:
                raise NotSetUp(
                    f"{self._owner} no longer has the tool `{name}`",
                    fix="go back to the version of the server that had it, or cancel the run",
                    code="changed_tool",
                )
            stated = {
                "arguments": shapes.arguments_of(tool),
                "result": self.results.get(name) or shapes.result_of(tool),
                "description": tool.description or "",
            }
            self._signatures[name] = Signature(
                effect=self.effects.get(name, "once"),
                facts=name in self.facts,
                **secrets.masked(stated, secrets.spellings(self.secrets())),
            )
        return self._signatures[name]

    async def call(self, name: str, args: dict[str, Json], context: ToolContext) -> Json:
        async with self._child.turn(context.idempotency_key):
            return await self._call(name, args, context)

    async def _call(self, name: str, args: dict[str, Json], context: ToolContext) -> Json:
        signature, session = self.signature(name), self._session()
        if not session.tools.done():
            with suppress(Exception):  # `_take_list` explains it.
                await asyncio.wrap_future(session.tools)
        self._take_list(session)
        if self.signature(name) != signature:
            raise ToolError("changed_tool", "changed as its server restarted", nothing_done=True)
        tool = self._listed[name]
        try:
            result = await session.call(name, args, context.idempotency_key, self.timeout)
        except TimeoutError:
            raise ToolError("timeout", f"did not answer within {self.timeout:g} s") from None
        except MCPError as error:
            if self.is_child and isinstance(error, ConnectionClosedError):
                self._child.lost_by(context.idempotency_key)
            raise await self._failure_of(error, session) from None
        except ValidationError:
            raise ToolError("invalid_result", "answered with what is not a tool's result") from None
        if result.is_error:
            raise ToolError("tool_error", f"failed: {self._excerpt(shapes.text_in(result))}")
        value = shapes.value_in(result, tool, signature.result)
        if len(as_text(value).encode(errors="replace")) > self.max_bytes:
            raise replies.too_large(self.max_bytes)
        return value

    def stop(self) -> None:
        """Stop the server, and block until it has gone."""
        while self._sessions:
            session = self._sessions.pop()
            session.end()
            session.ended.result()

    def _session(self) -> Session:
        if not self._sessions or self._sessions[-1].is_over:
            self._sessions = [each for each in self._sessions if not each.ended.done()]
            self._sessions.append(
                Session(self.transport, self.start_timeout, self._excerpt, is_child=self.is_child)
            )
        return self._sessions[-1]

    def _take_list(self, session: Session) -> None:
        if error := session.tools.exception():
            raise self._failure_to_start(error, session)
        if session is not self._lister:
            self._lister, self._signatures = session, {}
            self._listed = {tool.name: tool for tool in session.tools.result()}

    def _failure_to_start(self, error: BaseException, session: Session) -> NotSetUp:
        if isinstance(error, NotSetUp):
            return error
        cause = error.__cause__ if isinstance(error, MCPError) and error.__cause__ else error
        fix = f"check [mcp.{self.name}] in lattice.toml, and that the server works by itself"
        if isinstance(cause, TimeoutError):
            reason = f"it did not list its tools within {self.start_timeout:g} s"
            fix += "; if it is only slow, raise its `start_timeout`"
        elif isinstance(cause, ConnectionClosedError | ConnectionError):
            reason = "it stopped before it had listed its tools"
        else:
            reason = self._excerpt(str(cause) or type(cause).__name__)
        if isinstance(cause, MCPError) and not self.is_child:
            fix += "; its `url` must speak streamable HTTP, and usually ends in /mcp"
        if isinstance(cause, TurnedAway) and cause.response.status_code not in replies.NOT_NOW:
            fix = "correct the secret that its `headers_env` or `headers` names"
        return NotSetUp(f"{self._owner} did not start: {reason}{self._words_of(session)}", fix=fix)

    async def _failure_of(self, error: MCPError, session: Session) -> Exception:
        cause = error.__cause__
        if isinstance(cause, TurnedAway):
            status = cause.response.status_code
            if status == 403:
                return ToolError("rejected", f"answered {cause}", nothing_done=True)
            if status not in replies.NOT_NOW:
                session.retire()  # The next one reads the secret afresh.
            return replies.turned_away(status, cause.response.headers, self._owner, str(cause))
        if isinstance(error, SessionNotFoundError):
            session.retire()
            return ToolError("unavailable", "found that its session was over", nothing_done=True)
        if isinstance(cause, _NEVER_SENT):
            return ToolError("unavailable", f"could not be reached: {cause}", nothing_done=True)
        if not isinstance(error, ConnectionClosedError):
            # Even "invalid params" may come after the tool ran, of a result that broke its schema.
            return ToolError("tool_error", f"failed: {error.message}")
        if self.is_child:
            session.retire()
            await asyncio.wait([asyncio.wrap_future(session.ended)], timeout=_LAST_WORDS_SECONDS)
        return ToolError("unavailable", f"lost its server during the call{self._words_of(session)}")

    def _words_of(self, session: Session) -> str:
        words = ""
        if session.rubbish:
            words += f"; it printed what is not MCP: {self._excerpt(session.rubbish)}"
        if lines := list(session.said):
            words += f"; it last said: {' | '.join(map(self._excerpt, lines))}"
        return words

    def _excerpt(self, text: str) -> str:
        return replies.excerpt(text, self.secrets())


@dataclass(frozen=True)
class McpTool:
    """One tool of an MCP server."""

    server: McpServer
    name: str

    @property
    def signature(self) -> Signature:
        return self.server.signature(self.name)

    @property
    def identity(self) -> ToolIdentity:
        return self.server.identity(self.name)

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult:
        return ToolResult(await self.server.call(self.name, args, context))

    async def aclose(self) -> None:
        await asyncio.to_thread(self.server.stop)
