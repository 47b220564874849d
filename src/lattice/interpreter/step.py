"""`Step`, through which an op reads state and records events while it runs one node."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from lattice.contracts.effects import Effect, Failure, Pause, ValidateType
from lattice.contracts.events import Payload
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.scope import Scope
from lattice.lir.expressions import Expression, broken_checks
from lattice.lir.expressions.functions import truth
from lattice.lir.nodes import Retry
from lattice.lir.program import Program
from lattice.lir.schema import Violation, details_of
from lattice.lir.values import Json

MAX_PAUSE = 60.0

_T = TypeVar("_T")
Work: TypeAlias = Generator[Effect, Any, _T]
"""Yields each effect that it wants, and is sent the result."""


@dataclass(slots=True)
class Step:
    """An op's view of the node that it runs. An `EvaluationError` that escapes fails the node."""

    path: str
    program: Program
    scope: Scope
    note: Callable[[Payload], None]
    """Adds an event at this step to the run's stream."""
    _verdict: tuple[ValidateType, list[Violation]] | None = field(default=None, init=False)

    def evaluate(self, expression: Expression, names: dict[str, Json] | None = None) -> Json:
        return self.scope.evaluate(expression, names)

    def holds(self, condition: Expression, names: dict[str, Json] | None = None) -> bool:
        return truth(self.evaluate(condition, names))

    def broken_checks(
        self, checks: tuple[Expression, ...], candidate: Json
    ) -> list[tuple[Expression, Violation]]:
        return broken_checks(checks, candidate, self.scope)

    def broken_rules(self, python_type: str | None, value: Json) -> Work[list[Violation]]:
        """Return the rules of a Python type that a value breaks. The last verdict is reused."""
        if python_type is None:
            return []
        wanted = ValidateType(python_type, value)
        if self._verdict is None or self._verdict[0] != wanted:
            listed = (yield wanted).value
            self._verdict = wanted, [Violation(tuple(path), *rest) for path, *rest in listed]
        return list(self._verdict[1])

    def check_failure(self, checks: tuple[Expression, ...], candidate: Json) -> Outcome | None:
        """Return the outcome of a candidate that breaks any of the checks."""
        if not (broken := [problem for _, problem in self.broken_checks(checks, candidate)]):
            return None
        return Outcome.failed("invalid", "; ".join(map(str, broken)), candidate, details_of(broken))


def pause_after(attempt: int, retry: Retry, failure: Failure) -> Pause:
    """Return the pause after failed attempt number `attempt`, counted from 1."""
    seconds = min(retry.backoff * 2 ** min(attempt - 1, 30), max(MAX_PAUSE, retry.backoff))
    return Pause(seconds, failure.retry_after or 0.0)
