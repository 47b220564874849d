"""How a step, or a scope, ended."""

from dataclasses import dataclass, field
from typing import Final, Literal, Self

from lattice.lir.values import Json

FORGOTTEN = "forgotten"
"""The code of the outcome of a run whose content `forget` has erased."""

_SURE_ENOUGH = 0.9


def unsure_fields(confidences: dict[str, float], *, is_unsure: bool) -> list[str]:
    """Return the fields that need a look, least sure first. An unsure answer has at least one."""
    names = sorted(confidences, key=confidences.__getitem__)
    return [name for name in names if confidences[name] < _SURE_ENOUGH] or names[:is_unsure]


@dataclass(slots=True)  # Every step makes some, and `frozen` would triple the cost.
class Outcome:
    """The ending of a step or a scope, with its value or the reason why it has none."""

    ending: Final[Literal["ok", "unsure", "failed", "skipped"]]
    value: Final[Json] = None
    """The result if it ended ok. Otherwise the last candidate, which no variable holds."""
    code: Final[str | None] = None
    message: Final[str | None] = None
    confidence: Final[float | None] = None
    step: Final[str | None] = None
    """Where the trouble began, if that was inside this step or scope."""
    rung: Final[str | None] = None
    """Who gave an LLM op's answer or candidate: `learned`, or a model's class."""
    details: Final[dict[str, Json] | None] = field(default=None, compare=False)
    """The facts behind `message`. Events do not store them, so they never decide a run's path."""
    field_confidences: Final[dict[str, float] | None] = field(default=None, compare=False)
    """For an extraction: the chance that each top-level field is right, where that is known."""

    @classmethod
    def ok(cls, value: Json, confidence: float | None = None) -> Self:
        return cls("ok", value, None, None, confidence)

    @classmethod
    def failed(
        cls, code: str, message: str, candidate: Json = None, details: dict[str, Json] | None = None
    ) -> Self:
        return cls("failed", candidate, code, message, details=details)
