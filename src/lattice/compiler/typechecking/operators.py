"""The type of each operator and function: what it takes, and what it then gives."""

from collections.abc import Callable
from dataclasses import dataclass

from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.scopes import Site, Typed
from lattice.compiler.typechecking.types import BOOLEAN, INTEGER, NUMBER, Type
from lattice.lir.diagnostics import Location
from lattice.lir.errors import suggest
from lattice.lir.expressions import terms
from lattice.lir.expressions.functions import EvaluationError, pattern_matcher
from lattice.lir.values import preview

_TEXT_LENGTHS: dict[str, int | None] = {"null": 4, "boolean": 5, "integer": 350, "number": 350}
"""A number is written out in full, with no exponent."""
_ADDS_DIGITS = frozenset({"+", "-", "*", "/", "%", "sum", "number"})
_CONVERSIONS = {
    ("string", "number"): "convert it with `number(…)`",
    ("number", "string"): "convert it with `string(…)`",
    ("string", "boolean"): 'compare it, as in `x != ""`',
    ("number", "boolean"): "compare it, as in `x > 0`",
    ("array", "boolean"): "test it, as in `len(x) > 0` or `any(x)`",
    ("object", "boolean"): "name one of its fields, or test it with `exists(…)`",
}


def spelling(term: terms.Term) -> str:
    """Return the name of a term for a message."""
    match term:
        case terms.Const(value=value):
            return preview(value, 40)
        case terms.Slot(name=name) | terms.Local(name=name) if name != "*":
            return name
    if term.at and term.at.length < min(60, len(term.at.source_line.strip())):
        return term.at.source_line[term.at.column - 1 :][: term.at.length]
    if isinstance(term, terms.Member):
        return f"{spelling(term.of)}.{term.name}"
    return "$in" if isinstance(term, terms.Bound) else "…"


def require(site: Site, value: Typed, who: str, *wanted: str, inside: bool = False) -> bool:
    """Say whether a value (with `inside`, its items) can be of a wanted kind, and report if not."""
    shape = types.element(value.type) if inside else value.type
    found, name = types.kinds(shape), spelling(value.term)
    subject = "one" if inside else f"`{name}`"
    needs = f"{who} needs {'each item to be ' if inside else ''}{types.describe(wanted)}"
    if found and not found & set(wanted):
        fix = next((_CONVERSIONS.get((kind, wanted[0]), "") for kind in sorted(found)), "")
        if isinstance(value.term, terms.Const) and isinstance(value.term.value, str):
            fix = "this is read as plain text; an expression starts with `$`, or is in `{{ … }}`"
        message = f"{needs}, but {subject} is {types.describe(found)}"
        site.findings.error("type", message, value.term.at, fix)
        return False
    if types.may_be_null(shape) and "null" not in wanted:
        fix = "leave those out: `[x for x in … if exists(x)]`" if inside else null_fix(name, shape)
        report_null(site, shape, f"{needs}, but {subject}", value.term.at, fix)
    return True


def report_null(site: Site, shape: Type, subject: str, at: Location | None, fix: str) -> None:
    """Report a possible null. It is only a warning where a schema has no `required` at all."""
    if types.only(shape, "null") == types.ABSENT:
        message = f"{subject} may be absent, which would fail here"
        site.findings.warning("may_be_absent", message, at, f"list it under `required`, or {fix}")
    else:
        site.findings.error("may_be_null", f"{subject} may be null", at, fix)


def null_fix(name: str, shape: Type) -> str:
    defaults = {"number": "0", "string": '""', "boolean": "false", "array": "[]"}
    default = next((text for kind, text in defaults.items() if kind in types.kinds(shape)), "…")
    return f"give a default, `{name} ?? {default}`, or test it first: `exists({name}) and …`"


def comparable(site: Site, left: Typed, right: Type, values: list[terms.Term]) -> None:
    """Report an equality that can never hold. `values` are the terms on the right."""
    ours, theirs = types.kinds(left.type) - {"null"}, types.kinds(right) - {"null"}
    name = spelling(left.term)
    if ours and theirs and not ours & theirs:
        message = f"`{name}` is {types.describe(ours)}, so it never equals {types.describe(theirs)}"
        fix = "add or remove the quotes, or convert with `number(…)` or `string(…)`"
        site.findings.error("type", message, values[0].at if values else left.term.at, fix)
        return
    allowed = types.only(left.type, "string").get("enum", ())
    for value in values if len(allowed) > 1 else ():
        if (
            isinstance(value, terms.Const)
            and isinstance(value.value, str)
            and value.value not in allowed
        ):
            message = f"`{name}` is never {preview(value.value)}"
            site.findings.error("unknown_label", message, value.at, suggest(value.value, allowed))


def longest_text(value: Typed) -> int | None:
    """Return the most characters that the value can take in a template, if that is known."""
    applied = {each.function for each in terms.walk(value.term) if isinstance(each, terms.Apply)}
    lengths = _TEXT_LENGTHS | ({"number": None} if applied & _ADDS_DIGITS else {})
    found = [
        types.longest(branch) if branch["type"] == "string" else lengths.get(branch["type"])
        for branch in types.branches(value.type)
    ]
    return None if None in found or not value.type else max(filter(None, found), default=0)


def total(lengths: list[int | None]) -> int | None:
    return None if None in lengths else sum(filter(None, lengths))


def concatenation(lists: list[Type]) -> Type:
    most = total([types.longest(each) for each in lists])
    return types.list_of(types.union(map(types.element, lists)), most=most)


@dataclass
class FunctionCall:
    """One application of a function, as its typing rule sees it."""

    site: Site
    function: str
    operands: list[Typed]

    def takes(self, index: int, *kinds: str, inside: bool = False) -> Type:
        """Check an operand, or with `inside` its items, and return their type."""
        operand = self.operands[index]
        who = f"`{'-' if self.function == 'neg' else self.function}`"
        fits = require(self.site, operand, who, *(["array"] if inside else kinds))
        fits = fits and (not inside or require(self.site, operand, who, *kinds, inside=True))
        shape = types.element(operand.type) if inside else operand.type
        return types.not_null(shape) if fits else types.ANY

    def takes_alike(self, *kinds: str) -> list[Type]:
        """Check that all the operands are of one of these kinds, and the same as any literal."""
        shapes = [types.ANY] * len(self.operands)
        is_literal = [isinstance(each.term, terms.Const) for each in self.operands]
        for index in sorted(range(len(shapes)), key=lambda index: not is_literal[index]):
            shapes[index] = self.takes(index, *kinds)
            kinds = tuple(kind for kind in kinds if kind in types.kinds(shapes[index])) or kinds
        return [types.only(each, kinds[0]) if len(kinds) == 1 else types.ANY for each in shapes]


def _numeric(shapes: list[Type]) -> Type:
    return NUMBER if any(each.get("type") != "integer" for each in shapes) else INTEGER


def _arithmetic(call: FunctionCall) -> Type:
    shape = _numeric([call.takes(index, "number") for index in range(len(call.operands))])
    last = call.operands[-1].term
    if call.function in ("/", "%") and isinstance(last, terms.Const) and last.value == 0:
        call.site.findings.error("division_by_zero", "this divides by zero", last.at)
    return NUMBER if call.function == "/" else shape


def _add(call: FunctionCall) -> Type:
    shapes = call.takes_alike("number", "string", "array")
    kind = next((each["type"] for each in shapes if "type" in each), None)
    if kind == "string":
        return types.text(total([types.longest(each) for each in shapes]))
    return concatenation(shapes) if kind == "array" else _numeric(shapes) if kind else types.ANY


def _order(call: FunctionCall) -> Type:
    call.takes_alike("number", "string")
    return BOOLEAN


def _equal(call: FunctionCall) -> Type:
    left, right = sorted(call.operands, key=lambda each: isinstance(each.term, terms.Const))
    comparable(call.site, left, right.type, [right.term])
    return BOOLEAN


def _membership(call: FunctionCall) -> Type:
    place = 1 if call.function == "in" else 0
    container, member = call.operands[place], call.operands[1 - place]
    found = types.kinds(call.takes(place, "array", "string", "object"))
    if found and "array" not in found:
        call.takes(1 - place, "string")
    elif found == {"array"} and isinstance(container.term, terms.ListOf):
        comparable(call.site, member, types.element(container.type), list(container.term.items))
    elif found == {"array"}:
        name = terms.Local(name=f"{spelling(container.term)}[…]")
        comparable(
            call.site, Typed(name, types.element(container.type)), member.type, [member.term]
        )
    return BOOLEAN


def _length(call: FunctionCall) -> Type:
    most = types.longest(call.takes(0, "array", "string", "object"))
    return INTEGER | {"minimum": 0} | ({} if most is None else {"maximum": most})


def _extreme(call: FunctionCall) -> Type:
    if len(call.operands) == 1:
        return call.takes(0, "number", "string", inside=True)
    return types.union(call.takes_alike("number", "string"))


def _round(call: FunctionCall) -> Type:
    call.takes_alike("number")
    return NUMBER if call.operands[1:] else INTEGER


def _matches(call: FunctionCall) -> Type:
    call.takes_alike("string")
    pattern = call.operands[1].term
    if isinstance(pattern, terms.Const) and isinstance(pattern.value, str):
        try:
            pattern_matcher(pattern.value)
        except EvaluationError as error:
            call.site.findings.error("bad_pattern", error.message, pattern.at, error.fix)
    return BOOLEAN


def _recased(call: FunctionCall) -> Type:
    most = types.longest(call.takes(0, "string"))
    growth = 2 if call.function == "lower" else 1  # İ becomes two characters.
    return types.text(most and most * growth)


def _split(call: FunctionCall) -> Type:
    most = types.longest(call.takes_alike("string")[0])
    return types.list_of(types.text(most), most=None if most is None else most + 1)


def _join(call: FunctionCall) -> Type:
    items = types.only(call.takes(0, "array"), "array")
    between = types.longest(call.takes(1, "string")) if call.operands[1:] else 2
    each = total([longest_text(Typed(call.operands[0].term, types.element(items))), between])
    count = types.longest(items)
    return types.text(None if each is None or count is None else each * count)


def _gives(result: Type, *kinds: str, inside: bool = False) -> Callable[[FunctionCall], Type]:
    def rule(call: FunctionCall) -> Type:
        call.takes(0, *kinds, inside=inside)
        return result

    return rule


MANY = 10_000

RULES: dict[str, tuple[int, int, Callable[[FunctionCall], Type]]] = {
    "+": (2, 2, _add),
    **dict.fromkeys("-*/%", (2, 2, _arithmetic)),
    **dict.fromkeys(("neg", "abs"), (1, 1, _arithmetic)),
    **dict.fromkeys(("<", "<=", ">", ">="), (2, 2, _order)),
    **dict.fromkeys(("==", "!="), (2, 2, _equal)),
    **dict.fromkeys(("in", "contains"), (2, 2, _membership)),
    **dict.fromkeys(("min", "max"), (1, MANY, _extreme)),
    **dict.fromkeys(("any", "all"), (1, 1, _gives(BOOLEAN, "boolean", inside=True))),
    **dict.fromkeys(("lower", "trim"), (1, 1, _recased)),
    "not": (1, 1, _gives(BOOLEAN, "boolean")),
    "len": (1, 1, _length),
    "sum": (1, 1, lambda call: _numeric([call.takes(0, "number", inside=True)])),
    "round": (1, 2, _round),
    "matches": (2, 2, _matches),
    "split": (1, 2, _split),
    "join": (1, 2, _join),
    "number": (1, 1, _gives(NUMBER, "string", "number")),
    "string": (1, 1, lambda call: types.text(longest_text(call.operands[0]))),
}
"""By name: the fewest and the most operands, and the rule."""

ARITY = {name: rule[:2] for name, rule in RULES.items()} | {
    "and": (1, MANY),
    "or": (1, MANY),
    "if": (3, 3),
    "??": (2, 2),
    "exists": (1, 1),
}
POLICY_ARITY = {"approved": (0, 1), "generated": (1, 1), "called": (1, 1)}
