"""Limits on the size and the rate of a client's requests."""

import asyncio
from collections.abc import AsyncIterator
from time import monotonic

from starlette.requests import Request

from lattice.lir.errors import FileError
from lattice.server.api.errors import Refusal
from lattice.tables import read_json

MB = 2**20
MAX_JSON_BYTES = 8 * MB
MAX_UPLOAD_BYTES = 256 * MB
MAX_UPLOAD_FILES = 2_000
REQUESTS_A_SECOND = 2_000
"""For each token, after a burst of ten seconds' worth."""
REFUSALS_A_SECOND = 20
"""For all requests without a valid token together. They never use up a token's share."""

_BURST_SECONDS = 10
_STALL_SECONDS = 60
_PARSED_ON_THE_LOOP = 2**16


class TokenBucket:
    """A token bucket that limits the rate of requests."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._left = self._most = per_second * _BURST_SECONDS
        self._at = monotonic()

    def spend(self) -> None:
        now = monotonic()
        self._left = min(self._most, self._left + (now - self._at) * self._per_second)
        self._at = now
        if self._left < 1:
            problem = f"more than {self._per_second:,} such requests a second have come"
            raise Refusal(429, "too_many_requests", problem, fix="wait a second and try again")
        self._left -= 1


async def pieces_of(request: Request, most: int) -> AsyncIterator[bytes]:
    """Yield the body in pieces, and refuse it as soon as it is known to be too large."""
    problem = f"the body is larger than the limit of {most // MB:,} MB"
    too_large = Refusal(413, "too_large", problem, fix="split it")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    pieces, size = request.stream(), 0
    while True:
        try:
            async with asyncio.timeout(_STALL_SECONDS):
                piece = await anext(pieces, None)
        except TimeoutError:
            raise Refusal(408, "stalled", "the body stopped coming", fix="send it again") from None
        if piece is None:
            return
        if (size := size + len(piece)) > most:
            raise too_large
        yield piece


async def json_body(request: Request) -> bytes:
    """Return the body, if it is empty or is JSON that a journal can hold."""
    body = b"".join([piece async for piece in pieces_of(request, MAX_JSON_BYTES)])
    if not body:
        return body
    if request.headers.get("content-type", "").split(";")[0].strip().lower() != "application/json":
        fix = "send `Content-Type: application/json`"
        raise Refusal(415, "not_json", "the body is not marked as JSON", fix=fix)
    try:
        text = body.decode()
    except UnicodeDecodeError:
        raise Refusal(422, "bad_json", "it is not UTF-8", where="body") from None
    try:
        if len(text) > _PARSED_ON_THE_LOOP:
            await asyncio.to_thread(read_json, text, "body")
        else:
            read_json(text, "body")
    except FileError as error:
        raise Refusal(422, "bad_json", error.message, where="body", fix=error.fix) from None
    return body
