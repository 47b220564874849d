"""Puts a question to Z3, as SMT-LIB text.

Strings are only compared, so each constant becomes its rank among the question's constants and
the whole question is arithmetic. No text of the user's reaches the solver.
"""

import threading
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from lattice.lir.errors import missing_extra
from lattice.verify.logic import Formula, Scalar, Undecided, Variable, rational
from lattice.verify.query import SatQuery

WORK_LIMIT = 2_000_000
"""In Z3's own units, so the same question gets the same answer on a slow machine."""
TIME_LIMIT_MS = 3_000
"""For the few procedures that do not count their work."""

_thread = threading.local()


class NoSolver(Undecided):
    """Z3 is not installed. That is no error by itself: some questions only sharpen a report."""

    def __init__(self) -> None:
        missing = missing_extra("solver", "the proof")
        super().__init__(missing.message, missing.fix)


@dataclass(frozen=True, slots=True)
class Solution:
    """A satisfying assignment that Z3 found."""

    _model: Any
    _names: dict[Formula, str]
    _strings: list[str]

    def values(self) -> dict[Formula, Scalar]:
        """Return the values that the solver chose.

        A string has one only if it equals a constant.
        """
        chosen = {each.name(): self._model[each] for each in self._model.decls()}
        found: dict[Formula, Scalar] = {}
        for formula, name in self._names.items():
            if formula.op != "var" or (value := chosen.get(name)) is None:
                continue
            if formula.sort == "boolean":
                found[formula] = bool(value)
                continue
            value = value.approx() if hasattr(value, "approx") else value
            number = rational(Fraction(value.as_string()))
            if formula.sort == "number":
                found[formula] = number
            elif isinstance(number, int) and 0 <= number < len(self._strings):
                found[formula] = self._strings[number]
        return found


def solve(query: SatQuery) -> Solution | None:
    """Find values for which all the claims hold, or return None. Raises `Undecided`."""
    try:
        import z3
    except ModuleNotFoundError:
        raise NoSolver from None
    if not hasattr(_thread, "context"):  # Threads that share a context crash the process.
        _thread.context = z3.Context()
    constants = {each.value for each in query.formulas}.union(
        *(each.options for each in query.variables)
    )
    strings = sorted(each for each in constants if isinstance(each, str))
    script, names = _script(query, {text: rank for rank, text in enumerate(strings)})
    solver = z3.SimpleSolver(ctx=_thread.context)
    solver.set(rlimit=WORK_LIMIT, timeout=TIME_LIMIT_MS, ctrl_c=False)
    solver.from_string(script)
    answer = solver.check()
    if answer == z3.unknown:
        is_nonlinear = "incomplete" in solver.reason_unknown()
        cause = "on arithmetic that is not linear" if is_nonlinear else "at its limit of work"
        raise Undecided(f"the solver gave up {cause}")
    return Solution(solver.model(), names, strings) if answer == z3.sat else None


def _script(query: SatQuery, ranks: dict[str, int]) -> tuple[str, dict[Formula, str]]:
    names = {each: str(value).lower() for each, value in query.pinned.items()}
    declarations, bindings = [], []
    for place, formula in enumerate(query.formulas):
        if formula.op == "const":
            names[formula] = _literal(ranks.get(formula.value, formula.value))
            continue
        name = f"v{place}"
        if isinstance(formula, Variable):
            sort = "Bool" if formula.sort == "boolean" else "Int" if formula.whole else "Real"
            declarations.append(f"(declare-const {name} {sort})")
            body = f"(to_real {name})" if sort == "Int" else name
        else:
            operands = " ".join(names[each] for each in formula.args)
            template = "(to_real (to_int {1}))" if formula.op == "floor" else "({0} {1})"
            body = template.format(formula.op, operands)
        names[formula] = name
        bindings.append(f"(let (({name} {body}))")
    claims = " ".join(names[claim] for claim in query.claims)
    for variable in query.variables:
        cases = (f"(= {names[variable]} {_literal(ranks.get(o, o))})" for o in variable.options)
        claims += f" (or {' '.join(cases)})" if variable.options else ""
    body = f"{''.join(bindings)} (and true {claims}){')' * len(bindings)}"
    return f"{''.join(declarations)}(assert {body})", names


def _literal(value: Scalar) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    size = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return f"(- {size})" if value < 0 else size
