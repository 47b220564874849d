"""The evaluator, the type checker, the verifier and the manual know the same functions."""

import re
from pathlib import Path

from lattice.compiler.typechecking.operators import ARITY, RULES
from lattice.lir.expressions import evaluator
from lattice.lir.expressions.functions import FUNCTIONS
from lattice.verify import evaluation
from lattice.verify.operators import OPERATORS


def test_the_strict_functions_are_the_same():
    assert FUNCTIONS.keys() == RULES.keys() == OPERATORS.keys()


def test_the_special_forms_are_the_same():
    assert evaluator.SPECIAL_FORMS.keys() == evaluation.SPECIAL_FORMS.keys()
    assert evaluator.SPECIAL_FORMS.keys() == ARITY.keys() - RULES.keys()


def test_the_manual_lists_every_function():
    manual = (Path(__file__).parents[2] / "docs/expressions.md").read_text(encoding="utf-8")
    table = manual.split("## Functions")[1].split("A policy may")[0]
    operators = {"neg", "and", "or", "not", "in", "if"}
    assert set(re.findall(r"`(\w+)\(", table)) == set(filter(str.isalpha, ARITY)) - operators
