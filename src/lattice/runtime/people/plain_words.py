"""Why a person is asked, and what is wrong with an answer, for somebody who writes no code."""

import re
from contextlib import suppress
from decimal import Decimal

from lattice.lir.expressions.parser import ParseError, parse
from lattice.lir.expressions.terms import Apply, Comprehension, Const, ListOf, Local, Member, Term
from lattice.lir.values import as_text
from lattice.runtime.people.mailbox import Request

_SHARE = r"(\d(?:\.\d+)?(?:e-\d\d?)?)"
_UNSURE = re.compile(rf"confidence is {_SHARE}, and [^,]*? {_SHARE}")
_ADVICE_FOR_AUTHORS = re.compile(r"; (?:set `locale`|`quote` wants)[^;]*")
_FIELD_OF_A_CHECK = re.compile(r"^\S+: (?=`)")
_FIELD = re.compile(r"(?:^|(?<=; ))([\w.\[\]]+):(?= (is )?)")
_CODE = re.compile(r"`([^`]*)`( does not hold)?")
_REASONS = (
    ("may mean .*; set `locale`", "A number or date in the text can be read in more than one way."),
    ("parts of the text disagree", "Different parts of the text disagree."),
    ("^tuning could not show", "Automatic answers to this question are not yet reliable enough."),
    ("^the model refused", "The model declined to answer."),
    ("^the reply was too long", "The model's answer was too long, and was cut off."),
    ("^the model did not answer", "The model did not answer in time."),
)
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
    """Words for this part of a check could mislead, so the check is quoted."""


def plain_ask(request: Request) -> str:
    """A correction with no `ask` of its own names its node, as code."""
    name = request.corrects
    return request.ask.replace(f"`{name}`", f"“{words(name)}”") if name else request.ask


def plain_reason(request: Request) -> tuple[str, str | None]:
    """Why a person is asked, and the workflow's own words where they say more."""
    reason = request.reason
    if request.corrects is None:
        waits_for = "your approval" if request.permits else "a person's answer"
        return f"The workflow waits here for {waits_for}.", None
    if reason is None:
        if request.has_candidate:
            return "The workflow has a person check this answer.", None
        return "No automatic answer was made.", None
    if found := _UNSURE.match(reason):
        sure, needed = (f"{(Decimal(each) * 100).normalize():f}%" for each in found.groups())
        return f"The model was {sure} sure, and it takes {needed} to go on unchecked.", None
    # A broken check is reported once for each field that it reads.
    problems = _ADVICE_FOR_AUTHORS.sub("", reason).split("; ")
    detail = "; ".join(dict.fromkeys(_FIELD_OF_A_CHECK.sub("", each) for each in problems))
    for pattern, said in _REASONS:
        if re.search(pattern, reason):
            return said, plain_problem(detail)
    if request.has_candidate:
        return "The suggested answer did not pass the workflow's checks.", plain_problem(detail)
    return "No usable answer could be made automatically.", plain_problem(detail)


def plain_problem(problem: str) -> str:
    """Names fields as a form does, and puts `$out.total > 0` as "total must be more than 0"."""
    return _CODE.sub(_code_in_words, _FIELD.sub(_field_in_words, problem))


def words(name: str) -> str:
    return name.replace("_", " ").strip() or name


def _field_in_words(found: re.Match[str]) -> str:
    counted_from_one = re.sub(r"\[(\d{1,9})\]", lambda item: f" {int(item[1]) + 1}", found[1])
    return words(counted_from_one.replace(".", ", ")) + ("" if found[2] else ":")


def _code_in_words(found: re.Match[str]) -> str:
    code, is_broken_check = found.groups("")
    if is_broken_check:
        with suppress(ParseError, _NoWords):
            return _rule(parse(code))
    bare = re.sub(r"\$(?:out|in|vars|tmp)\.", "", code).replace("$out", "the answer")
    return f"“{bare}”{is_broken_check}"


def _rule(term: Term, must: str = "must") -> str:
    match term:
        case Apply(function=relation, items=(left, right)) if relation in _RELATIONS:
            return f"{_thing(left)} {must} {_RELATIONS[relation]} {_thing(right)}"
        case Apply(function="exists", items=(thing,)):
            return f"{_thing(thing)} {must} be given"
        case _ if must != "must":
            raise _NoWords
        case Apply(function="not", items=(rule,)):
            return _rule(rule, "must not")
        case Apply(function="and" | "or" as joint, items=rules):
            nested = ("and", "or", "all", "any")
            return f", {joint} ".join(_grouped(_rule(each), each, nested) for each in rules)
        case Apply(function="all" | "any" as which, items=(Comprehension(where=None) as each,)):
            among = "each" if which == "all" else "at least one"
            return f"in {among} of {_thing(each.over)}, {_rule(each.item)}"
    raise _NoWords


def _thing(term: Term) -> str:
    match term:
        case Const(value=str(text)):
            return f"“{text}”"
        case Const(value=value):
            return "nothing" if value is None else as_text(value)
        case ListOf(items=items) if items:
            return ", ".join(map(_thing, items))
        case Local(name=name):
            return {"$out": "the answer", "$in": "the input", "*": "item"}.get(name, words(name))
        case Member(of=Local(name="$out" | "$vars" | "$tmp" | "*"), name=name):
            return words(name)
        case Member(of=owner, name=name):
            return f"{_thing(owner)}'s {words(name)}"
        case Comprehension(where=None, over=over, item=item):
            return f"each {_thing(item)} in {_thing(over)}"
        case Apply(function=sign, items=operands) if sign in _SIGNS:
            parts = (_grouped(_thing(each), each, tuple(_SIGNS)) for each in operands)
            return f" {_SIGNS[sign]} ".join(parts)
        case Apply(function=measure, items=(thing,)) if measure in _MEASURES:
            return f"the {_MEASURES[measure]} of {_thing(thing)}"
        case Apply(function="round", items=(thing, *_)):
            return f"{_thing(thing)} (rounded)"
    raise _NoWords


def _grouped(text: str, term: Term, functions: tuple[str, ...]) -> str:
    return f"({text})" if isinstance(term, Apply) and term.function in functions else text
