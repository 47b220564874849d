"""A written value, template or condition to one typed expression."""

import re
from dataclasses import dataclass, replace

from lattice.compiler import types
from lattice.compiler.operators import require
from lattice.compiler.scopes import Site, Typed
from lattice.compiler.tree import Tree
from lattice.compiler.typecheck import Checker
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.parser import ParseError, parse, parse_template
from lattice.lir.expressions.terms import Term
from lattice.lir.values import compact

LITERAL = "$literal"

_EXPRESSION_START = re.compile(r"\$[^\W\d_]")
_MENTION = re.compile(r"\$(?:(?:in|vars|tmp|ctx|out|args)[.\[]|(?:in|out|args)\))")
_BRACED = re.compile(r"\s*\{\{(.*)\}\}\s*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Value:
    expression: Expression
    typed: Typed

    @property
    def type(self) -> types.Type:
        return self.typed.type


def is_code(text: str) -> bool:
    """Whether a string among values is an expression or a template."""
    return bool(_EXPRESSION_START.match(text)) or "{{" in text


def lower_value(tree: Tree, checker: Checker, *, guarded: bool = False) -> Value:
    typed = checker.check(_term(tree, checker), guarded=guarded)
    return _value(
        tree.value.strip() if isinstance(tree.value, str) else compact(tree.data), tree, typed
    )


def lower_expression(tree: Tree, checker: Checker) -> Value:
    """For the keys that are always expressions."""
    text = tree.value if isinstance(tree.value, str) else compact(tree.value)
    if "{{" in re.sub(r"\"[^\"]*\"|'[^']*'", "", text):
        inner = _BRACED.fullmatch(text)
        fix = (
            f"write `{inner[1].strip()}`"
            if inner and "{{" not in inner[1]
            else "drop the braces, and join text with `+`"
        )
        checker.site.findings.error(
            "bad_expression", "this is an expression already, so it takes no `{{ }}`", tree.at, fix
        )
        return _value(text, tree, checker.check(_broken(tree)))
    return _value(text.strip(), tree, checker.check(_parsed(tree.holding(text), checker)))


def lower_condition(tree: Tree, checker: Checker, who: str) -> Value:
    value = lower_expression(tree, checker)
    require(checker.site, value.typed, f"`{who}`", "boolean")
    return value


def _value(text: str, tree: Tree, typed: Typed) -> Value:
    expression = Expression(text=text, term=typed.term, at=tree.at if tree.is_scalar else tree.head)
    return Value(expression, replace(typed, type=types.limited(typed.type)))


def _broken(tree: Tree) -> Term:
    """A term of unknown type, in place of one that has been reported."""
    return terms.Bound(up=0, at=tree.at)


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
        return _parsed(tree, checker, is_value=True)
    if "{{" in value:
        return _parsed(tree, checker, is_template=True)
    if mention := _MENTION.search(value):
        at = tree.locator()(*mention.span())
        message = "this is plain text, so the name in it would not be read"
        try:
            parse(value)
            fix = f"to compute it, write '{{{{ {value.strip()} }}}}'"
        except ParseError:
            fix = "put `{{ … }}` around the part to compute"
        fix += "; to keep it as text, `{$literal: …}`"
        checker.site.findings.error("literal_mentions_namespace", message, at, fix)
        return _broken(tree)
    return terms.Const(value=value, at=tree.at)


def _parsed(
    tree: Tree, checker: Checker, *, is_value: bool = False, is_template: bool = False
) -> Term:
    try:
        return (parse_template if is_template else parse)(tree.value, tree.locator())
    except ParseError as error:
        fix = error.fix
        if is_value and not fix and "an operator" in error.message:
            fix = "for text with a value in it, write a template: '{{ $in.name }} and more'"
        checker.site.findings.error(error.code, error.message, error.at, fix)
        return _broken(tree)


def lower_key(tree: Tree | None, site: Site) -> Expression | None:
    """A null key would make different calls, or runs, count as one."""
    if tree is None:
        return None
    key = lower_expression(tree, Checker(site))
    require(site, key.typed, "`key`", *(kind for kind in types.KINDS if kind != "null"))
    return key.expression
