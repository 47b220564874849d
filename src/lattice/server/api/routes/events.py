"""A run's events and tokens, as server-sent events.

Events are read from the journal, so any server can follow any run, from any point. Tokens are
not journaled, and are heard only from runs that this process drives.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Response
from starlette.responses import StreamingResponse
from starlette.types import Send

from lattice.contracts.events import Event
from lattice.contracts.tokens import Token
from lattice.lir.values import Json, compact
from lattice.server.api.errors import Refusal
from lattice.server.api.run_views import summary_of
from lattice.server.api.state import Server, ServerState
from lattice.service import TokenHub
from lattice.service.background import POLL_SECONDS

router = APIRouter(tags=["runs"])

MOST_STREAMS = 500

_EVENTS_TOGETHER = 100
_MOST_UNSENT_CHARS = 4_000_000
_CHARS_A_FRAME = 100
_PING_SECONDS = 15

_Part = Literal["events", "tokens"]


class _EventStream(StreamingResponse):
    """A response that streams server-sent events."""

    media_type = "text/event-stream"

    def __init__(self, frames: AsyncGenerator[str, None]) -> None:
        super().__init__(frames, headers={"x-accel-buffering": "no"})
        self._frames = frames

    async def stream_response(self, send: Send) -> None:
        async with aclosing(self._frames):
            await super().stream_response(send)


class _Tokens:
    """Buffers a run's tokens as they come, so that no model ever waits for a client."""

    def __init__(self, hub: TokenHub, run_id: str) -> None:
        self.has_overflowed = False
        self._hub = hub
        self._run_id = run_id
        self._unsent: list[Token] = []
        self._size = 0
        self._listening: asyncio.Task[None] | None = None

    def listen(self) -> None:
        """Subscribe, unless already subscribed.

        A subscription ends when its run stops, and the run may go on again.
        """
        if self._listening is None or self._listening.done():
            self._listening = asyncio.create_task(self._take_all())

    def frames(self) -> list[str]:
        unsent, self._unsent, self._size = self._unsent, [], 0
        names = ("kind", "step", "attempt", "text")
        return [_frame("event: token", {n: getattr(each, n) for n in names}) for each in unsent]

    def close(self) -> None:
        if self._listening:
            self._listening.cancel()

    async def _take_all(self) -> None:
        async with self._hub.subscribe(self._run_id) as stream:
            async for token in stream:
                self._unsent.append(token)
                self._size += len(token.text) + _CHARS_A_FRAME
                if self._size > _MOST_UNSENT_CHARS:
                    self.has_overflowed = True
                    return


@router.get(
    "/runs/{run_id}/events",
    response_class=Response,
    responses={200: {"content": {_EventStream.media_type: {}}}},
)
async def follow_run(
    server: Server,
    run_id: str,
    only: _Part | None = None,
    last_event_id: Annotated[int, Header(ge=-1, lt=2**31)] = -1,
    after: Annotated[int, Query(ge=-1, lt=2**31, description="As `Last-Event-ID`.")] = -1,
) -> _EventStream:
    """Stream the run's events, so far and as they come, with `token` events and lastly `end`.

    A stream that stops without `end` was cut: ask again, with the last id that came.
    """
    run = server.service.runs.record(run_id)
    if server.streams >= MOST_STREAMS:
        problem = f"{MOST_STREAMS} event streams are open"
        raise Refusal(429, "too_many_streams", problem, fix="close some, or use `wait`")
    return _EventStream(_frames(server, run.run_id, max(after, last_event_id), only))


async def _frames(
    server: ServerState, run_id: str, after: int, only: _Part | None
) -> AsyncGenerator[str, None]:
    runs, tokens = server.service.runs, _Tokens(server.service.tokens, run_id)
    ping_at = 0.0
    server.streams += 1
    try:
        while not (server.closing.is_set() or tokens.has_overflowed):
            if only != "events":
                tokens.listen()
            has_stopped = not server.background.is_going(
                run_id
            )  # Asked first, so no event is missed.
            run = summary_of(server, runs.record(run_id)) if has_stopped else None
            await asyncio.sleep(0)  # The last tokens are taken in.
            stored = () if only == "tokens" else runs.events(run_id, after)
            events = list(islice(stored, _EVENTS_TOGETHER))
            after = events[-1].seq if events else after
            if frames := tokens.frames() + [_event_frame(each) for each in events]:
                yield "".join(frames)
            elif time.monotonic() > ping_at:  # Proxies close a connection that says nothing.
                ping_at = time.monotonic() + _PING_SECONDS
                yield ": ping\n\n"
            if len(events) == _EVENTS_TOGETHER:
                continue
            if run is not None:
                yield _frame("event: end", {"status": run.status})
                return
            await asyncio.sleep(POLL_SECONDS)
    finally:
        server.streams -= 1
        tokens.close()


def _event_frame(event: Event) -> str:
    names = ("seq", "at", "kind", "step", "data")
    return _frame(f"id: {event.seq}", {name: getattr(event, name) for name in names})


def _frame(first_line: str, data: Json) -> str:
    """Format one server-sent event. JSON escapes line breaks, so no text can end the frame."""
    return f"{first_line}\ndata: {compact(data)}\n\n"
