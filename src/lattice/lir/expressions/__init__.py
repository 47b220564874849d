"""The expression language: its terms, its parser and its evaluator."""

from functools import cached_property

from lattice.lir.base import Located
from lattice.lir.expressions.evaluator import Evaluator, compile_term
from lattice.lir.expressions.terms import Term


class Expression(Located):
    """A value, template or condition, with every read resolved."""

    text: str
    """As it was written, for messages."""
    term: Term

    @cached_property
    def evaluate(self) -> Evaluator:
        return compile_term(self.term)
