"""What a token stream delivers. None of it is journaled: the journal holds whole replies."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Token:
    """A piece of what a model or agent is writing, or the verdict on an attempt's pieces.

    Text is provisional. Each attempt that gave any ends with one `committed` or `discarded`.
    """

    kind: Literal["text", "committed", "discarded"]
    run_id: str
    step: str
    attempt: int
    text: str = ""
    """Empty for a verdict."""


@dataclass(frozen=True, slots=True)
class Throughput:
    """How fast a stream's tokens are coming, and how many wait to be read."""

    tokens: int
    """A streamed piece counts as one, and a reply that came whole as what its model reported."""
    tokens_per_second: float
    """Over the last few seconds."""
    first_token_seconds: float | None
    """How long the latest attempt took to give its first text."""
    backlog: int
    """How many items are waiting to be read."""
