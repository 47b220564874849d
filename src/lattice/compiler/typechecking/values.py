"""Parses and type-checks a written value, template or condition, giving one expression."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.checker import UNREADABLE, Checker
from lattice.compiler.typechecking.operators import report_null, require
from lattice.compiler.typechecking.scopes import Site, Typed
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.parser import Locate, ParseError, parse, parse_template
from lattice.lir.expressions.terms import Term
from lattice.lir.values import Json, compact

LITERAL = "$literal"

_EXPRESSION_START = re.compile(r"\$[^\W\d_]")
_MENTION = re.compile(r"\$(?:(?:in|vars|tmp|ctx|out|args)[.\[][\w.\[\]*]*|(?:in|out|args)(?=\)))")
_HOLE = re.compile(
    r"""\{\{(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[^}"']|\}(?!\}))*+\}\}""", re.DOTALL
)
_PROSE = re.compile(r"\$[\w.]+[,:!]? +(?!is (?:not|null|None)|if |AND |OR )\w")


@dataclass(frozen=True, slots=True)
class TypedExpression:
    """An LIR expression, with its inferred type and facts."""

    expression: Expression
    typed: Typed

    @property
    def type(self) -> types.Type:
        return self.typed.type


def lower_value(tree: Tree, checker: Checker, *, guarded: bool = False) -> TypedExpression:
    typed = checker.check(_term(tree, checker), guarded=guarded)
    return _value(
        tree.value.strip() if isinstance(tree.value, str) else compact(tree.data), tree, typed
    )


def _lower_expression(tree: Tree, checker: Checker) -> TypedExpression:
    """Lower the value of a key that is always an expression, such as `when`."""
    text = tree.value if isinstance(tree.value, str) else compact(tree.value)
    term = _parsed(parse, tree.holding(text), checker)
    return _value(text.strip(), tree, checker.check(term))


def lower_condition(tree: Tree, checker: Checker, who: str) -> TypedExpression:
    value = _lower_expression(tree, checker)
    require(checker.site, value.typed, f"`{who}`", "boolean")
    return value


def _value(text: str, tree: Tree, typed: Typed) -> TypedExpression:
    expression = Expression(text=text, term=typed.term, at=tree.at if tree.is_scalar else tree.head)
    return TypedExpression(expression, replace(typed, type=types.limited(typed.type)))


def _term(tree: Tree, checker: Checker) -> Term:
    value = tree.value
    if isinstance(value, dict):
        if value.keys() == {LITERAL}:
            return terms.literal(value[LITERAL].data).model_copy(update={"at": tree.head})
        items = tuple(_term(child, checker) for child in value.values())
        return terms.Record(names=tuple(value), items=items, at=tree.head)
    if isinstance(value, list):
        return terms.ListOf(items=tuple(_term(child, checker) for child in value), at=tree.head)
    if not isinstance(value, str):
        return terms.Const(value=value, at=tree.at)
    if _EXPRESSION_START.match(value):
        return _parsed(parse, tree, checker)
    is_template = "{{" in value
    term = (
        _parsed(parse_template, tree, checker)
        if is_template
        else terms.Const(value=value, at=tree.at)
    )
    if mention := _MENTION.search(
        _HOLE.sub(lambda hole: " " * len(hole[0]), value) if term is not UNREADABLE else ""
    ):
        _report_mention(tree, mention, checker.site)
        return term if is_template else UNREADABLE
    return term


def as_expression(value: Json) -> str:
    """Write a value, which may hold expressions and templates, as one expression."""
    if isinstance(value, dict) and value.keys() == {LITERAL}:
        return compact(value[LITERAL])
    if isinstance(value, dict):
        fields = (f"{compact(name)}: {as_expression(each)} " for name, each in value.items())
        return f"{{{', '.join(fields)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_expression, value))}]"
    if isinstance(value, str) and _EXPRESSION_START.match(value):
        return f"({value})"
    if not isinstance(value, str) or not (holes := _HOLE.findall(value)):
        return compact(value)
    if holes == [value]:
        return f"({value[2:-2]})"
    first, *texts = map(compact, _HOLE.split(value))
    rest = (f"({hole[2:-2]}), {text}" for hole, text in zip(holes, texts, strict=True))
    return f'join([{first}, {", ".join(rest)}], "")'


def _report_mention(tree: Tree, mention: re.Match[str], site: Site) -> None:
    try:
        parse(tree.value)
        fix = f"to compute it, write '{{{{ {tree.value.strip()} }}}}'"
    except ParseError:
        fix = f"to put its value in, write `{{{{ {mention[0].rstrip('.')} }}}}`"
    site.findings.error(
        "literal_mentions_namespace",
        "this is plain text, so the name in it would not be read",
        tree.locator()(*mention.span()),
        f"{fix}; to keep it as text, `{{$literal: …}}`",
    )


def _parsed(read: Callable[[str, Locate], Term], tree: Tree, checker: Checker) -> Term:
    try:
        return read(tree.value, tree.locator())
    except ParseError as error:
        message, fix = error.message, error.fix
        if read is parse and error.details.get("found") == "{" and "{{" in tree.value:
            message = "this is read as an expression, which takes no `{{ }}`"
            fix = "drop the braces, and join text with `+`"
        elif error.details.get("is_left_over") and _PROSE.match(tree.value):
            fix = "for text with a value in it, write a template: '{{ $in.name }} and more'"
        checker.site.findings.error(error.code, message, error.at, fix)
        return UNREADABLE


def lower_key(tree: Tree | None, site: Site) -> Expression | None:
    """Lower a `key`. It may not be null, which would make different calls or runs count as one."""
    if tree is None:
        return None
    key = _lower_expression(tree, Checker(site))
    if types.may_be_null(key.type):
        report_null(site, key.type, "this `key`", tree.at, "give a default with `??`")
    return key.expression
