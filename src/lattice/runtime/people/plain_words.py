"""Words why a person is asked, and what is wrong with an answer, for non-programmers."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import get_args

from lattice.contracts.effects import AskPerson, Correction
from lattice.lir.expressions.parser import ParseError, parse
from lattice.lir.expressions.terms import Apply, Comprehension, Const, ListOf, Local, Member, Term
from lattice.lir.nodes import Cause
from lattice.lir.schema import Schema, Violation, schema_at, types_of
from lattice.lir.values import Json, as_text
from lattice.runtime.people.plain_rules import broken_rule

_CODE_SPAN = re.compile(r"`([^`]*)`")
_LONGEST_HEADING = 200
_BY_RULE = {
    "ambiguous": "Something in the text can be read in more than one way.",
    "conflict": "Different parts of the text disagree.",
}
_BY_CODE = {
    "refused": "The model declined to answer.",
    "truncated": "The model's answer was too long, and was cut off.",
    "too_long": "The text was too long for the model.",
    "unavailable": "The model did not answer.",
}
_RELATIONS = {
    "==": "equal",
    "!=": "differ from",
    "<": "be less than",
    "<=": "be at most",
    ">": "be more than",
    ">=": "be at least",
    "in": "be among",
    "contains": "contain",
}
_SIGNS = {"+": "+", "-": "−", "*": "×", "/": "÷"}
_MEASURES = {"sum": "sum", "len": "length", "min": "least", "max": "greatest"}


class _NoWords(Exception):
    """Raised when a check cannot be put in words safely, so that it is quoted instead."""


def plain_ask(question: AskPerson) -> str:
    """Return the question. A correction with no `ask` of its own asks what the model was asked."""
    correction = question.context.correction
    if correction is None:
        return question.ask
    instruction = correction.instruction
    if question.ask not in (f"Check the answer of `{correction.node}`.", instruction):
        return question.ask.replace(f"`{correction.node}`", f"“{words(correction.node)}”")
    if instruction and len(instruction) <= _LONGEST_HEADING:
        return instruction
    if correction.options is not None:
        return "Which of these is right?"
    if "enum" in question.schema:
        return "Which label fits?"
    if "enum" in schema_at(question.schema, (0,)):
        return "Which labels fit?"
    is_text = types_of(question.schema) == {"string"}
    return "Check this text." if is_text else "Check these details."


def plain_reason(question: AskPerson) -> tuple[str, str | None]:
    """Say why a person is asked, and give the particulars where they add something."""
    if (correction := question.context.correction) is None:
        waits_for = "approval" if question.context.permits else "a person's answer"
        return f"The workflow waits here for {waits_for}.", None
    if correction.reason is None:
        if correction.has_candidate:
            return "The workflow has a person check this answer.", None
        return "No automatic answer was made.", None
    details = correction.details or {}
    if details.get("needed"):
        sure, needed = _percent(f"{details['confidence']:.3g}"), _percent(f"{details['needed']:g}")
        return f"The model was {sure} sure, and it takes {needed} to go on unchecked.", None
    # Other messages are for the workflow's author, and may name a model's or a tool's address.
    clauses = correction.reason.split("; ") if correction.code == "unsure" and not details else []
    doubt = "; ".join(each for each in clauses if "`" not in each)
    return _headline(correction, details), plain_problem(doubt, details, question.schema) or None


def plain_problem(message: str, details: Mapping[str, Json], schema: Schema) -> str:
    """Word the problems in `details`, such as "total must be more than 0", or else the message."""
    problems = [each for each in details.get("problems", ()) if each["rule"] not in get_args(Cause)]
    if not problems:
        return _without_code(message)
    # A broken check is reported once for each field that it reads.
    said = "; ".join(dict.fromkeys(_problem(each, schema) for each in problems))
    return f"{said}; and {details['more']} more" if details["more"] else said


def plain_violations(violations: Sequence[Violation], schema: Schema) -> list[Violation]:
    """Reword each violation of the schema as a sentence to show under its field."""
    rules = (broken_rule(each.keyword, each.path, schema) for each in violations)
    return [
        replace(each, message=f"This {rule}.") if rule else each
        for each, rule in zip(violations, rules, strict=True)
    ]


def words(name: str) -> str:
    """Write the name of a field or a node as a form's label does."""
    return name.replace("_", " ").strip() or name


def _headline(correction: Correction, details: Mapping[str, Json]) -> str:
    rules = {problem["rule"] for problem in details.get("problems", ())}
    if said := next((said for rule, said in _BY_RULE.items() if rule in rules), None):
        return said
    if "needed" in details:
        return "Automatic answers to this question are not yet reliable enough."
    if correction.code in _BY_CODE:
        return _BY_CODE[correction.code]
    if correction.code == "unsure":
        return "The model was not sure of its answer."
    if not correction.has_candidate:
        return "No usable answer could be made automatically."
    if correction.code in ("invalid", "invalid_result"):
        return "The suggested answer did not pass the workflow's checks."
    return "The suggested answer could not be accepted automatically."


def _percent(share: str) -> str:
    return f"{(Decimal(share) * 100).normalize():f}%"


def _problem(problem: Mapping[str, Json], schema: Schema) -> str:
    if problem["check"]:
        with suppress(ParseError, _NoWords):
            return _rule(parse(problem["check"]))
    field = _field(problem["path"])
    if rule := broken_rule(problem["rule"], tuple(problem["path"]), schema):
        return f"{field or 'the answer'} {rule}"
    text = _without_code(problem["text"])
    return f"{field}: {text}" if field and problem["rule"] != "check" else text


def _field(path: list[str | int]) -> str:
    """Name a field as a form does, counting items from 1."""
    parts = (f" {part + 1}" if isinstance(part, int) else f", {words(part)}" for part in path)
    return "".join(parts).lstrip(", ")


def _without_code(text: str) -> str:
    """Put what a message sets as code in quotation marks, without its variables' prefixes."""

    def quoted(span: re.Match[str]) -> str:
        bare = re.sub(r"\$(?:out|in|vars|tmp)\.", "", span[1]).replace("$out", "the answer")
        return f"“{bare}”"

    return _CODE_SPAN.sub(quoted, text)


def _rule(term: Term, must: str = "must") -> str:
    match term:
        case Apply(function="==" | "!=" as relation, items=(thing, Const(value=None))):
            return f"{_operand(thing)} {must} be {'empty' if relation == '==' else 'filled in'}"
        case Apply(function=relation, items=(left, right)) if relation in _RELATIONS:
            return f"{_operand(left)} {must} {_RELATIONS[relation]} {_operand(right)}"
        case Apply(function="matches", items=(thing, _)):
            return f"{_operand(thing)} {must} be written in the expected form"
        case Apply(function="exists", items=(thing,)):
            return f"{_operand(thing)} {must} be given"
        case _ if must != "must":
            raise _NoWords
        case Apply(function="not", items=(rule,)):
            return _rule(rule, "must not")
        case Apply(function="and" | "or" as joint, items=rules):
            nested = ("and", "or", "all", "any")
            return f", {joint} ".join(_grouped(_rule(each), each, nested) for each in rules)
        case Apply(function="all" | "any" as which, items=(Comprehension(where=None) as each,)):
            among = "each" if which == "all" else "at least one"
            return f"in {among} of {_operand(each.over)}, {_rule(each.item)}"
    raise _NoWords


def _operand(term: Term) -> str:
    match term:
        case Const(value=str(text)):
            return f"“{text}”"
        case Const(value=value):
            return "nothing" if value is None else as_text(value)
        case ListOf(items=items) if items:
            return ", ".join(map(_operand, items))
        case Local(name=name):
            return {"$out": "the answer", "$in": "the input", "*": "item"}.get(name, words(name))
        case Member(of=Local(name="$out" | "$vars" | "$tmp" | "*"), name=name):
            return words(name)
        case Member(of=owner, name=name):
            return f"{_operand(owner)}'s {words(name)}"
        case Comprehension(where=None, over=over, item=item):
            return f"each {_operand(item)} in {_operand(over)}"
        case Apply(function=sign, items=operands) if sign in _SIGNS:
            parts = (_grouped(_operand(each), each, tuple(_SIGNS)) for each in operands)
            return f" {_SIGNS[sign]} ".join(parts)
        case Apply(function=measure, items=(thing,)) if measure in _MEASURES:
            return f"the {_MEASURES[measure]} of {_operand(thing)}"
        case Apply(function="abs", items=(Apply(function="-", items=(left, right)),)):
            return f"the difference between {_operand(left)} and {_operand(right)}"
        case Apply(function="round", items=(thing, *_)):
            return f"{_operand(thing)} (rounded)"
    raise _NoWords


def _grouped(text: str, term: Term, functions: tuple[str, ...]) -> str:
    return f"({text})" if isinstance(term, Apply) and term.function in functions else text
