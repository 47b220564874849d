"""A small solver for what most workflows ask, so that they never load Z3.

It splits cases over the boolean structure and keeps a range for each variable that is compared
with a constant. That decides such questions exactly. Any other comparison is a plain
proposition to it: enough for some proofs, while a few trial values find some models.
"""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from lattice.verify.logic import OPERATIONS, Formula, Scalar, Variable, operands_first
from lattice.verify.query import SatQuery

MAX_STEPS = 20_000
_TRIALS = 6


class _Range(NamedTuple):
    """The values that a variable may still take: both ends, and all between, but for `excluded`."""

    low: Scalar = None
    high: Scalar = None
    excluded: frozenset[Scalar] = frozenset()

    def admits(self, value: Scalar) -> bool:
        return (
            (self.low is None or self.low <= value)
            and (self.high is None or value <= self.high)
            and value not in self.excluded
        )

    def narrowed(self, variable: Variable, atom: Formula, holds: bool) -> "_Range | None":
        low, high, excluded = self
        left, right = atom.args
        value = (right if variable is left else left).value
        if (atom.op == "<") == holds:
            excluded |= {value}
        is_upper = (variable is left) == holds
        if (is_upper if atom.op == "<" else holds) and (high is None or value < high):
            high = value
        if (not is_upper if atom.op == "<" else holds) and (low is None or value > low):
            low = value
        if low is not None and high is not None:
            if variable.whole:
                low, high = math.ceil(low), math.floor(high)
                while low in excluded:
                    low += 1
            if low > high or (low == high and low in excluded):
                return None
        narrowed, options = _Range(low, high, excluded), variable.options
        if low is not None and low == high:
            return narrowed if not options or low in options else None
        return narrowed if not options or any(map(narrowed.admits, reversed(options))) else None


@dataclass(slots=True)
class _Branch:
    """One branch of the case split: what is assumed so far, and the splits still open."""

    todo: list[tuple[Formula, bool]]
    truth: dict[Formula, bool]
    ranges: dict[Formula, _Range] = field(default_factory=dict)
    splits: list[tuple[Formula, ...]] = field(default_factory=list)
    """In each, some formula must be false."""
    others: list[Formula] = field(default_factory=list)
    """Comparisons that ranges cannot express."""

    def absorb(self) -> bool:
        """Assume all that follows with no choice. Return False on a contradiction."""
        while self.todo:
            formula, wanted = self.todo.pop()
            if formula.op == "not":
                formula, wanted = formula.args[0], not wanted
            if (known := self.truth.get(formula, formula.value)) is not None:
                if known != wanted:
                    return False
                continue
            self.truth[formula] = wanted
            if formula.op == "and" and wanted:
                self.todo += [(each, True) for each in formula.args]
            elif formula.op == "and":
                self.splits.append(formula.args)
            elif variable := _ranged(formula):
                narrowed = self.ranges.get(variable, _Range()).narrowed(variable, formula, wanted)
                if narrowed is None:
                    return False
                self.ranges[variable] = narrowed
            elif not isinstance(formula, Variable):
                self.others.append(formula)
        return True

    def prune(self) -> bool:
        """Drop the splits that are satisfied, and assume the only case left in others."""
        remaining, truth = [], self.truth
        for split in self.splits:
            cases = []
            for each in split:
                is_negated = each.op == "not"
                if (known := truth.get(each.args[0] if is_negated else each)) is None:
                    cases.append(each)
                elif known == is_negated:  # It is false, which satisfies the split.
                    break
            else:
                if not cases:
                    return False
                if len(cases) == 1:
                    self.todo.append((cases[0], False))
                else:
                    remaining.append(tuple(cases))
        self.splits = remaining
        return True

    def fork(self) -> "_Branch":
        """Go on with the newest split's first case, and return a branch for its other cases."""
        first = self.splits[-1][0]
        rest = _Branch(
            [(first, True)], dict(self.truth), dict(self.ranges), self.splits[:], self.others[:]
        )
        self.todo.append((first, False))
        return rest


def decide(query: SatQuery) -> bool | None:
    """Say whether the claims can all hold, or return None if that takes a stronger solver."""
    claims = set(query.claims)
    truth = {each: value for each, value in query.pinned.items() if ~each not in claims}
    branches = [_Branch([(claim, True) for claim in query.claims], truth)]
    steps = 0
    while branches:
        branch = branches.pop()
        while branch.absorb() and branch.prune():
            if (steps := steps + 1 + len(branch.splits)) > MAX_STEPS:
                return None
            if branch.todo:
                continue
            if not branch.splits:
                return any(_is_model(branch, trial) for trial in range(_TRIALS)) or None
            branches.append(branch.fork())
    return False


def _ranged(atom: Formula) -> Variable | None:
    if atom.op not in ("<", "="):
        return None
    left, right = atom.args
    variable, other = (right, left) if left.op == "const" else (left, right)
    return variable if isinstance(variable, Variable) and other.op == "const" else None


def _is_model(branch: _Branch, trial: int) -> bool:
    """Say whether this trial's values meet the comparisons that ranges could not express."""
    values: dict[Formula, Scalar] = {}
    for atom in branch.others:
        for formula in operands_first(atom, values.__contains__):
            args = [values[each] for each in formula.args]
            if formula.op == "const":
                value = formula.value
            elif formula.op in OPERATIONS:
                value = OPERATIONS[formula.op](*args)
            elif formula.op == "ite":
                value = args[1] if args[0] else args[2]
            elif formula.op in ("and", "not"):
                value = all(args) == (formula.op == "and")
            elif formula.sort == "boolean":
                value = branch.truth.get(formula, trial % 2 == 0)
            else:
                value = _try_value(
                    formula, branch.ranges.get(formula, _Range()), trial, len(values)
                )
            if value is None or value != branch.truth.get(formula, value):
                return False
            values[formula] = value
    return True


def _try_value(variable: Formula, allowed: _Range, trial: int, place: int) -> Scalar:
    """Pick a value to try.

    Trials use equal, rising and falling values, first small and then large.
    """
    wish = (1, place + 1, 100 - place)[trial % 3] * (1 if trial < 3 else 10**6)
    low, high, _ = allowed
    if isinstance(variable, Variable) and variable.options:
        wishes: list[Scalar] = list(variable.options)
        wishes = wishes[wish % len(wishes) :] + wishes
    elif variable.sort == "string":
        wishes = [f"{wish:012}", low, high]
    else:
        wishes = [
            wish,
            *(end + step for end in (low, high) if end is not None for step in (0, 1, -1)),
        ]
        wishes += [] if None in (low, high) else [Fraction(low + high) / 2]
        wishes = [math.ceil(each) for each in wishes] if variable.whole else wishes
    return next((each for each in wishes if each is not None and allowed.admits(each)), None)
