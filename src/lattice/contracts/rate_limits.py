"""Models' rate limits, kept by all who share a journal."""

from typing import NamedTuple, Protocol


class RateLimit(NamedTuple):
    """At most this many requests and tokens in any `window` seconds."""

    requests: int | None
    tokens: int | None
    window: float
    burst: float
    """Requests are spread over the window, and may run this many seconds ahead."""


class Limits(Protocol):
    """Each model's rate limits, kept by all who share the journal."""

    def take_turn(self, model: str, tokens: int, pace: RateLimit) -> tuple[float, int]:
        """Return the seconds to wait before asking again; or 0, and the request's ticket."""

    def recount(self, model: str, ticket: int, more_tokens: int) -> None:
        """Correct the tokens that were counted for a ticket."""

    def hold(self, model: str, seconds: float) -> None:
        """Stop all requests to the model for this long."""

    def held_for(self, model: str) -> float:
        """Return the seconds left of a hold. It may be a second late to learn of one."""
