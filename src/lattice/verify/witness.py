"""Finds a witness: concrete values under which a formula holds."""

import math
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice, product

from lattice.lir.values import Json
from lattice.verify import logic, texts
from lattice.verify.logic import OPERATIONS, Formula, Scalar, Variable, const, operands_first
from lattice.verify.prover import Prover
from lattice.verify.query import SatQuery
from lattice.verify.values import Entry, Value

NOT_MODELLED = "…"

_CORRECTIONS = 6
_SHARED_STRINGS = 24
_MOST_TABULATED_LEMMAS = 24
_TIDYING_STEPS = 150_000


class Witness:
    """An assignment of values to variables, under which formulas are computed with the real
    functions.

    A formula that depends on something not modelled computes to None.
    """

    def __init__(self, chosen: dict[Formula, Scalar]) -> None:
        self._chosen = chosen
        self._values: dict[Formula, Scalar] = {}

    def of(self, root: Formula) -> Scalar:
        for formula in operands_first(root, self._values.__contains__):
            self._values[formula] = self._compute(formula)
        return self._values[root]

    def json(self, value: Value) -> Json:
        kind = next((kind for kind, holds in value.kinds.items() if self.of(holds)), None)
        if kind == "object":
            fields = ((name, value.member(name)) for name in list(value.names()))
            return {name: self.json(item) for name, (present, item) in fields if self.of(present)}
        if kind == "array":
            entries = (part for part in value.parts if isinstance(part, Entry))
            return [self.json(item) for present, item in entries if self.of(present)]
        if kind == "null":
            return None
        found = self.of(value.scalar(kind)) if kind else None
        if isinstance(found, Fraction):
            return int(found) if found.denominator == 1 else float(found)
        return NOT_MODELLED if found is None else found

    def changed(self, values: dict[Formula, Scalar]) -> "Witness":
        return Witness(self._chosen | values)

    def _compute(self, formula: Formula) -> Scalar:
        args = [self._values[each] for each in formula.args]
        if isinstance(formula, Variable) and formula.function is None:
            return formula.example and self._chosen.get(formula, formula.example())
        if formula.op == "and" and False in args:
            return False
        if formula.op == "ite":
            return None if args[0] is None else args[1] if args[0] else args[2]
        if None in args:
            return None
        if isinstance(formula, Variable) and formula.function:
            return formula.function(*args)
        if formula.op in ("and", "not"):
            return formula.op == "and" or not args[0]
        return OPERATIONS[formula.op](*args) if args else formula.value


def find_witness(goal: Formula, prover: Prover) -> Witness | None:
    """Find simple values for which the goal really holds. Raises `Undecided`."""
    query = SatQuery().add(goal)
    required = logic.all_of(query.claims)
    chosen = [each for each in query.variables if each.example]
    samples = dict(_string_samples(query, chosen))
    strings = [
        logic.any_of(logic.equal(variable, const(each)) for each in options)
        for variable, options in samples.items()
    ]
    numbers = (each for each in query.variables if each.sort == "number" and not each.whole)
    cents = [_in_cents(each) for each in numbers]
    for limits in (strings, [*strings, *cents])[: 1 + bool(cents)]:
        narrowed = SatQuery().add(*limits, goal)
        for attempt in range(_CORRECTIONS):
            if (solution := prover.solve(narrowed)) is None:
                return None
            witness = Witness({key: _as_written(value) for key, value in solution.values().items()})
            if witness.of(required):
                return _simplified(witness, required, chosen, len(query.formulas))
            narrowed.add(*_corrections(witness, narrowed))
            if not attempt:
                narrowed.add(*islice(_tabulated(query, samples), _MOST_TABULATED_LEMMAS))
    return None


def _in_cents(number: Formula) -> Formula:
    return logic.is_whole(logic.times(number, const(100)))


def _as_written(value: Scalar) -> Scalar:
    return logic.rational(float(value)) if isinstance(value, Fraction) else value


def _string_samples(
    query: SatQuery, variables: list[Variable]
) -> Iterator[tuple[Variable, list[Scalar]]]:
    """Limit each string to a few samples, for which every function can be computed."""
    strings = [each for each in variables if each.sort == "string"]
    examples = [each.example() for each in strings if each.example]
    pool = [*filter(None, examples[:3]), *_telling_strings(query), *filter(None, examples[3:])]
    for variable, example in zip(strings, examples, strict=True):
        common = islice(filter(variable.admits, dict.fromkeys(pool)), _SHARED_STRINGS)
        own = filter(variable.admits, list(variable.compared_with))
        yield variable, [*own, *common, *([] if example is None else [example])]


def _telling_strings(query: SatQuery) -> Iterator[str]:
    yield from ("", "other", "Another text", "12")
    constants = []
    for formula in query.formulas:
        fixed = [each.value for each in formula.args if each.op == "const"]
        functions = [getattr(each, "function", None) for each in (formula, *formula.args)]
        if fixed and functions[0] is texts.is_match:
            yield from texts.sample_matches(fixed[-1])[:3]
        elif fixed and len in functions[1:] and formula.op == "<":
            sizes = (math.floor(fixed[0]) + step for step in (-1, 0, 1))
            yield from ("x" * size for size in sizes if size <= texts.LONGEST_SAMPLE)
        else:
            constants += [each for each in fixed if isinstance(each, str)]
    for text in (constants := list(dict.fromkeys(constants))):
        yield from texts.SAMPLE_FORMATS.get(text, [text])
    yield " ".join(constants)
    yield from (change for text in constants for change in (f" {text} ", text.upper()))


def _corrections(witness: Witness, query: SatQuery) -> list[Formula]:
    """Return lemmas for what each function really gives on the operands that the solver tried."""
    lemmas = []
    for variable in query.variables:
        if variable.function and (result := witness.of(variable)) is not None:
            tried = logic.all_of(
                logic.equal(each, const(witness.of(each))) for each in variable.args
            )
            lemmas.append(tried.implies(logic.equal(variable, const(result))))
    return lemmas


def _tabulated(query: SatQuery, samples: dict[Variable, list[Scalar]]) -> Iterator[Formula]:
    """Yield lemmas that give each test of one or two strings for all of their samples.

    Corrected for one choice at a time, the solver could use up its tries by moving among them.
    """
    for test in (each for each in query.variables if each.function and each.sort == "boolean"):
        free = [each for each in SatQuery().add(test).variables if not each.function]
        if not 0 < len(free) <= 2 or not all(each in samples for each in free):
            continue
        holds, fails = list[Formula](), list[Formula]()
        for values in product(*(dict.fromkeys(samples[each]) for each in free)):
            chosen: dict[Formula, Scalar] = dict(zip(free, values, strict=True))
            result = Witness(chosen).of(test)
            case = (logic.equal(each, const(value)) for each, value in chosen.items())
            if result is not None:
                (holds if result else fails).append(logic.all_of(case))
        yield logic.any_of(holds).implies(test)
        yield logic.any_of(fails).implies(~test)


def _simplified(
    witness: Witness, required: Formula, variables: list[Variable], size: int
) -> Witness:
    """Undo each of the solver's choices that the goal does not need, and round the rest."""
    usual = {each: each.example() for each in variables if each.example}
    groups = deque([[each for each in usual if usual[each] not in (None, witness.of(each))]])
    for _ in range(_TIDYING_STEPS // size):
        if not groups:
            break
        group = groups.popleft()
        changes: list[dict[Formula, Scalar]] = [{each: usual[each] for each in group}]
        if len(group) == 1 and isinstance(value := witness.of(group[0]), Fraction):
            changes += [{group[0]: each} for each in _roundings(value)]
        if tidier := next((w for w in map(witness.changed, changes) if w.of(required)), None):
            witness = tidier
        elif half := len(group) // 2:
            groups += [group[half:], group[:half]]
    return witness


def _roundings(number: Fraction) -> list[Scalar]:
    ways = [(way, scale) for scale in (1, 100) for way in (math.ceil, math.floor)]
    return [logic.rational(Fraction(way(number * scale), scale)) for way, scale in ways]
