"""Middleware that checks each request's access and rate, and sets each response's headers."""

from asyncio import CancelledError
from collections import defaultdict

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lattice.lir.errors import LatticeError
from lattice.server.api import limits
from lattice.server.api.access import Access, require_right
from lattice.server.api.errors import BUG, Refusal, log, response_to
from lattice.service.people import Directory

PROBE = "/healthz"

_UPLOADS = {
    ("POST", f"/api/{path}") for path in ("batches", "batches/preview", "teach", "teach/preview")
}
"""These routes read their own bodies. Every other takes JSON or nothing."""
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:;"
    " font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]


def is_api(path: str) -> bool:
    return path == "/api" or path.startswith("/api/")


def _caching(path: str, status: int) -> bytes:
    if path.startswith("/assets/") and status in (200, 304):  # Their names hold their hashes.
        return b"max-age=31536000, immutable"
    return b"no-store" if is_api(path) else b"no-cache"


class RequestGuard:
    """ASGI middleware that admits or refuses a request before any route sees it."""

    def __init__(self, app: ASGIApp, access: Access, directory: Directory) -> None:
        self._app = app
        self._access = access
        self._directory = directory
        self._allowances: dict[str | None, limits.TokenBucket] = defaultdict(
            lambda: limits.TokenBucket(limits.REQUESTS_A_SECOND),
            {None: limits.TokenBucket(limits.REFUSALS_A_SECOND)},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                caching = _caching(scope["path"], message["status"])
                message["headers"] = [*message["headers"], *_HEADERS, (b"cache-control", caching)]
            await send(message)

        try:
            return await self._app(scope, await self._admit(scope, receive), send_with_headers)
        except ClientDisconnect:
            return None
        except CancelledError:  # The server is stopping, and this request has had its grace.
            refusal: LatticeError = Refusal(503, "stopping", "the server is stopping")
        except LatticeError as error:
            refusal = error
        except Exception:
            log.exception("A bug in Lattice stopped %s %r", scope["method"], scope["path"])
            refusal = BUG
        if not has_begun:
            await response_to(refusal)(scope, receive, send_with_headers)
        return None

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        request, path = Request(scope, receive), scope["path"]
        if path != PROBE:  # An orchestrator asks by address, and learns only that we are up.
            self._access.require_our_host(request.headers)
        if is_api(path):
            self._access.require_our_origin(request.headers)
            caller = request.state.caller = self._access.identify(request.headers, self._directory)
            self._allowances[(caller.person or caller.role) if caller else None].spend()
            require_right(caller.role if caller else None, path)
        if "\0" in path or b"%00" in scope["query_string"]:
            raise Refusal(422, "bad_request", "the address holds a NUL character")
        if not is_api(path) or (scope["method"], path) in _UPLOADS:
            return receive
        unread = [await limits.json_body(request)]

        async def receive_again() -> Message:
            return {"type": "http.request", "body": unread.pop()} if unread else await receive()

        return receive_again
