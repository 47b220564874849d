"""Mends a sum that does not add up, for a model too small to do arithmetic.

Told that `net + tax == total` fails, such a model gives the same numbers again. So the arithmetic
is done here, and finds which number would have to be another one of the text. The model then reads
that number again, with its first answer ruled out and no word of what is hoped for. Only if it
arrives at a number that fits is the answer mended: a text whose own sums are wrong stays rejected.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import combinations, product

from lattice.interpreter.llm import repair, splitting
from lattice.interpreter.llm.forms import Form
from lattice.interpreter.llm.shapes import ConvertedReply
from lattice.interpreter.step import Step
from lattice.lir.expressions import Expression, terms
from lattice.lir.nodes import Extract
from lattice.lir.schema import QUOTE, Schema, schema_at, with_defaults
from lattice.lir.values import Json, Path, exact, plain
from lattice.text import spans

_MOST_WORK = 200_000
"""Trials, times the numbers that each checks. It keeps the search to about a second."""
_COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">=", "in", "not in"})


def misread(form: Form[Json], value: Json, step: Step) -> tuple[Path, ...]:
    """Find the one quoted number, or two of one object, whose change makes every check hold."""
    if not isinstance(form.node, Extract):
        return ()
    checks = form.node.checks
    broken = [check for check, _ in step.broken_checks(checks, value)]
    if not broken or not all(map(_is_equation, broken)):
        return ()
    read = [path for check in broken for path in repair.fields_read(check)]
    numbers = _numbers(form, value)
    paths = [path for path in numbers if any(path[: len(each)] == each for each in read)]
    if len(paths) * len(numbers) > _MOST_WORK:
        return ()
    siblings = [pair for pair in combinations(paths, 2) if pair[0][:-1] == pair[1][:-1]]
    stated = _stated(form)
    choices = len(stated - _taken(numbers)) + 1

    def can_fix(group: Sequence[Path]) -> bool:
        pool = stated - _taken(numbers, but=group)
        others = [[each for each in pool if each != numbers[path]] for path in group]
        trials = (changes for changes in product(*others) if Counter(changes) <= pool)
        return any(not step.broken_checks(checks, _changed(value, group, each)) for each in trials)

    for groups in ([(path,) for path in paths], siblings):
        if sum(choices ** len(group) for group in groups) * len(numbers) > _MOST_WORK:
            break
        if found := list(filter(can_fix, groups)):
            return found[0] if len(found) == 1 else ()
    return ()


def is_fixed(form: Form[Json], reading: ConvertedReply, paths: Sequence[Path], step: Step) -> bool:
    """Tell whether the new numbers are in the text, are unused elsewhere, and pass the checks."""
    value = with_defaults(reading.value, form.node.result)
    numbers = _numbers(form, value)
    if reading.ambiguities or not numbers.keys() >= set(paths):
        return False
    spare = _stated(form) - _taken(numbers, but=paths)
    is_free = Counter(numbers[path] for path in paths) <= spare
    return is_free and not step.broken_checks(form.node.checks, value)


def reread_schema(form: Form[Json], draft: Json, value: Json, paths: Sequence[Path]) -> Schema:
    """Build a reply schema that admits only `draft`, with other numbers on these paths."""

    def pinned(given: Json, at: Path) -> Schema:
        if at in paths:
            places = form.source.places_of(exact(repair.value_at(value, at)))
            spellings = sorted({form.source.text[start:end] for start, end in places})
            return {"type": ["string", "null"], QUOTE: "number", "not": {"enum": spellings}}
        if given is None or not any(path[: len(at)] == at for path in paths):
            return {"const": given}
        if isinstance(given, list):
            items = [pinned(item, (*at, index)) for index, item in enumerate(given)]
            size = {"minItems": len(items), "maxItems": len(items)}
            return {"type": "array", "prefixItems": items} | size
        return _record({name: pinned(each, (*at, name)) for name, each in given.items()})

    return _record({form.key: pinned(draft, ())}) if form.key else pinned(draft, ())


def _record(fields: dict[str, Schema]) -> Schema:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields} | closed


def has_equation(check: Expression) -> bool:
    """Tell whether any part of a check equates fields of the answer."""
    return any(isinstance(each, terms.Apply) and _equates(each) for each in terms.walk(check.term))


def _is_equation(check: Expression) -> bool:
    """Tell whether a check only equates fields of the answer.

    An inequality is no evidence: any small number would satisfy `amount <= 100`.
    """
    inside = list(terms.walk(check.term))
    compared = [
        each for each in inside if isinstance(each, terms.Apply) and each.function in _COMPARISONS
    ]
    return bool(compared) and all(map(_equates, compared))


def _equates(comparison: terms.Apply) -> bool:
    match comparison.function, comparison.items:
        case "==", sides:
            return all(map(_reads_the_answer, sides))
        case "<" | "<=", (
            terms.Apply(function="abs", items=(terms.Apply(function="-") as difference,)),
            terms.Const(value=int(tolerance) | float(tolerance)),
        ):
            return tolerance <= 1 and all(map(_reads_the_answer, difference.items))
    return False


def _reads_the_answer(term: terms.Term) -> bool:
    return any(isinstance(each, terms.Local) for each in terms.walk(term))


def _numbers(form: Form[Json], value: Json) -> dict[Path, Json]:
    return {
        each.path: each.value
        for each in spans.quotations(value, form.marked, form.source)
        if each.places and schema_at(form.marked, each.path)[QUOTE] == "number"
    }


def _stated(form: Form[Json]) -> Counter[Json]:
    return Counter(map(plain, form.source.stated_numbers()))


def _taken(numbers: dict[Path, Json], but: Sequence[Path] = ()) -> Counter[Json]:
    """Count the numbers that other fields use, so that one row's quantity cannot fix another's."""
    return Counter(each for path, each in numbers.items() if path not in but)


def _changed(value: Json, paths: Sequence[Path], numbers: Sequence[Json]) -> Json:
    changes = zip(paths, numbers, strict=True)
    return reduce(lambda whole, change: splitting.with_value(whole, *change), changes, value)
