"""The expression language: its terms, its parser and its evaluator."""

from collections.abc import Iterable
from functools import cached_property

from lattice.lir.base import Located
from lattice.lir.expressions.evaluator import Evaluator, State, compile_term
from lattice.lir.expressions.functions import EvaluationError, truth
from lattice.lir.expressions.terms import CANDIDATE, Term
from lattice.lir.schema import Violation
from lattice.lir.values import Json


class Expression(Located):
    """A value, template or condition, with every read resolved."""

    text: str
    """As it was written, for messages."""
    term: Term

    @cached_property
    def evaluate(self) -> Evaluator:
        return compile_term(self.term)


def broken_checks(
    checks: Iterable[Expression], candidate: Json, state: State
) -> list[tuple[Expression, Violation]]:
    """Return each check that the candidate does not pass, with the violation that says so."""
    broken = []
    for check in checks:
        try:
            if not truth(check.evaluate(state, {CANDIDATE: candidate})):
                broken.append(
                    (check, Violation((), "check", f"`{check.text}` does not hold", check.text))
                )
        except EvaluationError as error:
            broken.append((check, Violation((), "check", f"`{check.text}`: {error.message}")))
    return broken
