"""How a step, or a scope, ended."""

from dataclasses import dataclass
from typing import Literal, Self

from lattice.lir.values import Json


@dataclass(frozen=True, slots=True)
class Outcome:
    ending: Literal["ok", "unsure", "failed", "skipped"]
    value: Json = None
    """The result if it ended ok. Otherwise the last candidate, which no variable holds."""
    code: str | None = None
    message: str | None = None
    confidence: float | None = None
    step: str | None = None
    """Where the trouble began, if that was inside this step or scope."""
    rung: str | None = None
    """Who gave an LLM op's answer or candidate: `learned`, or a model's class."""

    @classmethod
    def ok(cls, value: Json, confidence: float | None = None) -> Self:
        return cls("ok", value, confidence=confidence)

    @classmethod
    def failed(cls, code: str, message: str, candidate: Json = None) -> Self:
        return cls("failed", candidate, code, message)
