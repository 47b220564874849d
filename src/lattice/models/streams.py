"""A reply that a provider sends piece by piece, as server-sent events."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING, Protocol

from lattice.contracts.models import ModelError, ModelReply, ModelRequest

if TYPE_CHECKING:
    from httpx2 import Response

_MAX_CHUNKS_A_TOKEN = 16
_SPARE_CHUNKS = 10_000


class Stream(Protocol):
    """The protocol that folds a provider's events into a reply."""

    def add(self, data: str) -> str:
        """Take one event's data, and return the text that it adds."""

    def reply(self) -> ModelReply:
        """Return the reply, or raise if it is not whole."""


async def relay(chunks: AsyncIterator[str], stream: Stream, request: ModelRequest) -> ModelReply:
    """Pass a stream's text on as it comes. The next chunk is not read until that is done."""
    allowed = _MAX_CHUNKS_A_TOKEN * request.max_tokens + _SPARE_CHUNKS
    async for chunk in chunks:
        if (allowed := allowed - 1) < 0:
            raise ModelError("unavailable", "the server's stream ran far past its token limit")
        if (text := stream.add(chunk)) and request.on_text:
            await request.on_text(text)
    return stream.reply()


def is_stream(response: "Response") -> bool:
    """Say whether the response is a stream. Some servers answer whole, whatever was asked."""
    return "text/event-stream" in response.headers.get("content-type", "")


async def events_of(response: "Response", *breaks: type[Exception]) -> AsyncIterator[str]:
    """Yield each event's data. A broken connection just ends them, and `reply` notices."""
    import httpx2

    with suppress(httpx2.RequestError, *breaks):
        async for event in httpx2.EventSource(response):
            yield event.data
