"""An HTTP endpoint as a tool.

A failure "did nothing" only if the request was never sent, or the server said that it refused
it. A 5xx proves nothing: a gateway gives one when the server behind it dies after acting.
"""

import asyncio
import json
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx2

from lattice.contracts.tools import NotSetUp, ToolContext, ToolError, ToolIdentity, ToolResult
from lattice.lir.program import Signature
from lattice.lir.schema import with_defaults
from lattice.lir.values import Json, compact, written_fraction
from lattice.tools import replies
from lattice.tools.endpoint import Endpoint, form_of
from lattice.tools.environment import expanded
from lattice.tools.identity import address_hash
from lattice.tools.quiet import quietly
from lattice.util.retry_after import LONGEST_WAIT, retry_after

MAX_REDIRECTS = 5

_MOST_OF_AN_ERROR = 65_536


@dataclass
class _Progress:
    """Tracks how far a request got, which tells whether it may have acted."""

    may_have_acted: bool = False
    has_acted: bool = False
    """The server said so with a 303, and all that is left is to fetch the result."""

    async def trace(self, event: str, _details: object) -> None:
        self.may_have_acted |= event.endswith("send_request_headers.started")


class _Connected(Exception):
    """Ends a probe at the moment when its request would be sent."""


async def _stop_before_sending(event: str, details: Mapping[str, Any]) -> None:
    if event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
        raise _Connected


@dataclass
class HttpTool:
    """A tool that makes one HTTP request."""

    name: str
    signature: Signature
    endpoint: Endpoint
    headers: Callable[[], Mapping[str, str]]
    secrets: Callable[[], Iterable[str]]
    sends_form: bool
    null_on: frozenset[int]
    timeout: float
    max_bytes: int

    def __post_init__(self) -> None:
        self._owner = f"the tool `{self.name}`"
        self._client: httpx2.AsyncClient | None = None
        self._not_before = 0.0

    @property
    def identity(self) -> ToolIdentity:
        """Variables count only in the host, since one in the path or the query may be a secret."""
        endpoint = self.endpoint
        url = expanded(endpoint.origin, self._owner).rstrip("/") + endpoint.path
        target = address_hash(url, endpoint.method, *sorted(endpoint.query))
        return ToolIdentity(f"http:{target}", variant=dict(self.headers()))

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult:
        progress = _Progress()
        request = self._request(with_defaults(args, self.signature.arguments), context, progress)
        # Other rows heed a Retry-After too. A `once` call cannot: a crash would leave it in doubt.
        if self.signature.effect != "once" and (wait := self._not_before - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        try:
            with quietly():
                async with asyncio.timeout(self.timeout):
                    return ToolResult(await self._exchange(request, progress))
        except TimeoutError:
            code, problem = "timeout", f"did not answer within {self.timeout:g} s"
        except httpx2.DecodingError as error:
            code, problem = "invalid_result", f"answered with damaged compression: {error}"
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            what = "lost its connection to" if progress.may_have_acted else "could not reach"
            reason = str(error) or type(error).__name__
            code, problem = "unavailable", f"{what} {request.url.netloc.decode()}: {reason}"
        raise ToolError(code, problem, nothing_done=not progress.may_have_acted)

    async def probe(self) -> str:
        """Connect as a call would, through any proxy and TLS, and send no request."""
        self.headers()
        expanded(" ".join((self.endpoint.path, *self.endpoint.query)), self._owner)
        url = address(expanded(self.endpoint.origin, self._owner), self._owner)
        try:
            with quietly(), suppress(_Connected):
                await self._open().head(url, extensions={"trace": _stop_before_sending})
        except httpx2.RequestError as error:
            problem = f"could not reach {url.netloc.decode()}: {error}"
            raise ToolError("unavailable", problem) from None
        return f"connected to {url.netloc.decode()}; no request was sent, so no key was tried"

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.aclose()

    def _open(self) -> httpx2.AsyncClient:
        if self._client is None:
            # A kept connection may be closed just as we write, which would leave a call in doubt.
            kept = 0 if self.signature.effect == "once" else 64
            self._client = httpx2.AsyncClient(
                timeout=None,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=kept),
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),  # Rows share no state.
            )
        return self._client

    def _request(
        self, args: dict[str, Json], context: ToolContext, progress: _Progress
    ) -> httpx2.Request:
        headers = httpx2.Headers({"Accept": "application/json, */*;q=0.5"})
        headers["Idempotency-Key"], body = context.idempotency_key, None
        if self.endpoint.has_body:
            write, kind = (
                (form_of, "x-www-form-urlencoded") if self.sends_form else (compact, "json")
            )
            headers["Content-Type"], body = f"application/{kind}", write(self.endpoint.rest(args))
        headers.update(self.headers())
        return self._open().build_request(
            self.endpoint.method,
            address(self.endpoint.url(args, self._owner), self._owner),
            content=body,
            headers=headers,
            extensions={"trace": progress.trace},
        )

    async def _exchange(self, request: httpx2.Request, progress: _Progress) -> Json:
        for _ in range(MAX_REDIRECTS + 1):
            response = await self._open().send(request, stream=True)
            try:
                if response.next_request is None:
                    return await self._result(response, progress)
            finally:
                await response.aclose()
            request = _redirected(request, response.next_request, response.status_code, progress)
        problem = f"was redirected more than {MAX_REDIRECTS} times"
        raise ToolError("rejected", problem, nothing_done=not progress.may_have_acted)

    async def _result(self, response: httpx2.Response, progress: _Progress) -> Json:
        status = response.status_code
        if response.is_success:
            body = await _read(response, self.max_bytes)
            if len(body) > self.max_bytes:
                raise replies.too_large(self.max_bytes)
            return self._value(body, response)
        if status in self.null_on and not progress.has_acted:
            return None
        is_refusal = response.is_client_error and not progress.has_acted
        progress.may_have_acted = not is_refusal
        text = (await _read(response, _MOST_OF_AN_ERROR)).decode(errors="replace")
        said = f"{status} {response.reason_phrase}: {text}"
        said = replies.excerpt(said, self.secrets()).rstrip(": ")
        asked = retry_after(response.headers)
        if asked and asked <= LONGEST_WAIT:
            self._not_before = max(self._not_before, time.monotonic() + asked)
        if is_refusal and status in (401, 407, *replies.NOT_NOW):
            raise replies.turned_away(status, response.headers, self._owner, said)
        # To a repeated Idempotency-Key, 409 says that the first request is still at work.
        is_at_work = status == 409 and self.signature.effect == "idempotent"
        may_pass = response.is_server_error or is_at_work
        raise ToolError(
            "unavailable" if may_pass else "rejected",
            f"answered {said}",
            nothing_done=is_refusal and not may_pass,
            retry_after=asked and min(asked, LONGEST_WAIT),
        )

    def _value(self, body: bytes, response: httpx2.Response) -> Json:
        if not body.strip():
            return None
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        is_json = kind.endswith(("/json", "+json"))
        try:
            text = _decoded(body, response.encoding or "utf-8", is_json).removeprefix("\ufeff")
            if is_json:
                return json.loads(text, parse_float=written_fraction)
        except (UnicodeError, LookupError):
            problem = f"answered with {kind or 'bytes'}, which cannot be read as text"
        except (ValueError, RecursionError):
            problem = f"answered with broken JSON: {replies.excerpt(text, self.secrets())}"
        else:
            return replies.value_of(text, self.signature.result)
        raise ToolError("invalid_result", problem)


def _decoded(body: bytes, charset: str, is_json: bool) -> str:
    if is_json and b"\0" not in body:  # JSON is UTF-8, whatever charset a framework stamps on it.
        with suppress(UnicodeError):
            return body.decode()
    return body.decode(charset)


def address(url: str, owner: str) -> httpx2.URL:
    try:
        parsed = httpx2.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    except (httpx2.InvalidURL, ValueError):
        pass
    fix = "correct it in lattice.toml, or in the variable that it names: https://host:port/path"
    raise NotSetUp(f"the URL of {owner} is not an HTTP address", fix=fix)


def _redirected(
    sent: httpx2.Request, following: httpx2.Request, status: int, progress: _Progress
) -> httpx2.Request:
    is_fetch, moved = sent.method in ("GET", "HEAD"), status in (307, 308)
    progress.has_acted |= status == 303
    progress.may_have_acted = progress.has_acted or not moved
    old, new = sent.url, following.url
    if (old.scheme, old.host, old.port) != (new.scheme, new.host, new.port):
        where = f"{new.scheme}://{new.netloc.decode()}"
        problem = f"was redirected to {where}, and only the configured host is ever called"
    elif is_fetch or moved or status == 303:
        return following
    else:  # Following it would turn the call into a GET, whose success would mean nothing.
        problem = f"answered {sent.method} with a {status} redirect; give its URL in full"
    raise ToolError("rejected", problem, nothing_done=not progress.may_have_acted)


async def _read(response: httpx2.Response, limit: int) -> bytes:
    """Read a body, and stop soon after the limit, even if it is compressed."""
    body = bytearray()
    async for piece in response.aiter_bytes():
        body += piece
        if len(body) > limit:
            break
    return bytes(body)
