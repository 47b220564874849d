"""A check of one part of a set-up, and what it found."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal


class Concern(Exception):
    """Something that works, or may never be needed, but that its owner should know of."""

    def __init__(self, message: str, fix: str = "") -> None:
        self.message, self.fix = message, fix


@dataclass(frozen=True)
class Check:
    """One thing to try. `attempt` says what works, or raises a `Concern` or an error."""

    subject: str
    """Named as in lattice.toml, such as `tools.refund`."""
    attempt: Callable[[], Awaitable[str]]
    is_exclusive: bool = False
    """It imports code or loads a model, so such checks take turns."""
    patience: float = 1
    """How many times the time-out it may take."""


@dataclass(frozen=True)
class Finding:
    """The result of a check. Each text is one line, and holds no secret."""

    subject: str
    status: Literal["ok", "warning", "failed"]
    message: str
    fix: str = ""
