"""Parses the text of an expression or a template into terms.

The parser resolves nothing: every name, `$vars` too, comes out as a `Local`, and the compiler
turns it into a read. No term is deeper than `MAX_NESTING`, so later passes may recurse freely.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, TypeVar

from lattice.lir.diagnostics import Location
from lattice.lir.errors import LatticeError
from lattice.lir.expressions import terms
from lattice.lir.expressions.terms import Term
from lattice.lir.values import json_fault

MAX_LENGTH = 10_000
MAX_NESTING = 48

Locate: TypeAlias = Callable[[int, int], Location | None]
"""Where the text between two offsets stands."""

_T = TypeVar("_T")
_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?)
      | (?P<name>\$?[^\W\d]\w*)
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<sign>[=!<>]=|\?\?|&&|\|\||\S)
      | (?P<end>\Z))""",
    re.VERBOSE | re.DOTALL,
)
_HYPHENATED = re.compile(r"(?:-[\w-]*)?")
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\[\\"'nrt]""")

_IF, _OR, _AND, _NOT, _COMPARE, _DEFAULT, _SUM, _PRODUCT, _NEGATE = range(1, 10)
_BINDING = {
    "if": _IF,
    "or": _OR,
    "and": _AND,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in", "not"), _COMPARE),
    "??": _DEFAULT,
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
}
_CONSTANTS = {"true": True, "false": False, "null": None}
_KEYWORDS = frozenset({"and", "or", "not", "in", "for", "if"})
_HABITS = {
    "=": "compare with `==`",
    "&&": "write `and`",
    "||": "write `or`",
    "!": "write `not`",
    "AND": "write `and`",
    "OR": "write `or`",
    "is": "compare with `== null` or `!= null`",
    "for": "a comprehension has one `for`, as in `[x.amount for x in xs]`",
    ":": "there are no slices; PACK's `max_items` and `max_chars` cut a list or a string",
    "|": "there are no filters; call a function, as in `lower(x)`",
    "(": "there are no methods; call a function, as in `lower(x)`",
    **dict.fromkeys(("?", "if"), "to choose between values, write `a if condition else b`"),
    **dict.fromkeys("\"'", "close the string"),
    **dict.fromkeys("“”‘’", 'use straight quotes: "…"'),
}


class ParseError(LatticeError):
    """The text is not a valid expression. `at` says where."""

    code = "bad_expression"
    at: Location | None = None


class _Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int


def parse(text: str, locate: Locate = lambda start, end: None) -> Term:
    parser = _Parser(text, 0, locate)
    term = parser.expression()
    if parser.token.kind != "end":
        error = parser.unexpected("an operator or the end")
        error.details["is_left_over"] = True
        raise error
    return term


def parse_template(text: str, locate: Locate = lambda start, end: None) -> Term:
    """Parse text with `{{ … }}` in it. If that is the whole text, return its term alone."""
    parts: list[Term] = []
    position = 0
    while (opening := text.find("{{", position)) >= 0:
        if opening > position:
            parts.append(terms.Const(value=text[position:opening], at=locate(position, opening)))
        parser = _Parser(text, opening + 2, locate)
        parts.append(parser.expression())
        if not text.startswith("}}", parser.token.start):
            raise parser.unexpected("`}}`")
        position = parser.token.start + 2
    if position < len(text):
        parts.append(terms.Const(value=text[position:], at=locate(position, len(text))))
    if len(parts) == 1:
        return parts[0]
    return terms.Template(items=tuple(parts), at=locate(0, len(text)))


def _unescape(match: re.Match[str]) -> str:
    """Decode one escape. Other backslashes stay, so that a pattern can be written as it is."""
    return "'" if match[0] == "\\'" else str(json.loads(f'"{match[0]}"'))


class _Parser:
    """A precedence-climbing parser for one expression."""

    def __init__(self, text: str, origin: int, locate: Locate) -> None:
        self.text, self.origin, self.locate = text, origin, locate
        self.nesting = 0
        self.heights: dict[int, int] = {}
        self.token = _Token("", "", origin, origin)
        self.advance()

    def advance(self) -> _Token:
        taken, self.end = self.token, self.token.end
        match = _TOKEN.match(self.text, self.end)
        assert match and match.lastgroup
        self.token = _Token(match.lastgroup, match[match.lastgroup], *match.span(match.lastgroup))
        if self.token.end - self.origin > MAX_LENGTH:
            raise self.error(
                f"the expression is longer than the limit of {MAX_LENGTH:,} characters",
                "compute it in steps, with PACK nodes",
            )
        return taken

    def take(self, text: str) -> bool:
        return self.token.text == text and bool(self.advance())

    def expect(self, text: str) -> None:
        if not self.take(text):
            raise self.unexpected(f"`{text}`")

    def error(self, message: str, fix: str = "") -> ParseError:
        error = ParseError(message, fix=fix)
        error.at = self.locate(self.token.start, self.token.end)
        return error

    def unexpected(self, wanted: str) -> ParseError:
        found = f"found `{self.token.text[:40]}`" if self.token.text else "the expression ends"
        error = self.error(f"expected {wanted}, but {found}", _HABITS.get(self.token.text, ""))
        error.details["found"] = self.token.text
        return error

    def limit(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self.error(
                f"the expression is nested more than {MAX_NESTING} levels deep",
                "compute it in steps, with PACK nodes; for a long sum, use `sum([…])`",
            )

    def made(self, kind: Callable[..., Term], start: int, **fields: object) -> Term:
        term = kind(at=self.locate(start, self.end), **fields)
        items = fields.get("items")
        children = items if isinstance(items, tuple) else fields.values()
        height = 1 + max((self.heights.get(id(child), 0) for child in children), default=0)
        self.limit(height)
        self.heights[id(term)] = height
        return term

    def apply(self, function: str, start: int, *items: Term) -> Term:
        return self.made(terms.Apply, start, function=function, items=items)

    def expression(self, floor: int = 0) -> Term:
        """Parse an expression whose operators all bind more tightly than `floor`."""
        self.nesting += 1
        self.limit(self.nesting)
        start = self.token.start
        if floor <= _NOT and self.take("not"):
            term = self.apply("not", start, self.expression(_NOT))
        elif self.take("-"):
            term = self.negated(self.expression(_NEGATE), start)
        else:
            term = self.path(self.atom(), start)
        while (binding := _BINDING.get(self.token.text, 0)) > floor:
            term = self.infix(term, binding, start)
        self.nesting -= 1
        return term

    def negated(self, term: Term, start: int) -> Term:
        match term:
            case terms.Const(value=int() | float() as number) if not isinstance(number, bool):
                return self.made(terms.Const, start, value=-number)
        return self.apply("neg", start, term)

    def infix(self, left: Term, binding: int, start: int) -> Term:
        operator = self.advance().text
        if operator == "if":
            return self.conditional(left, start)
        if operator == "not":
            self.expect("in")
        operands = [left, self.expression(binding)]
        while binding in (_AND, _OR) and self.take(operator):
            operands.append(self.expression(binding))
        if binding == _COMPARE == _BINDING.get(self.token.text):
            raise self.error("comparisons do not chain", "write `a < b and b < c`")
        if operator == "not":
            return self.apply("not", start, self.apply("in", start, *operands))
        return self.apply(operator, start, *operands)

    def conditional(self, then: Term, start: int) -> Term:
        """Parse what follows `then if`. `else` is a keyword only here, so it is still a name."""
        condition = self.expression(_IF)
        if self.token.text != "else":
            fix = "write `a if condition else b`; for no value, `else null`"
            raise self.error(self.unexpected("`else`").message, fix)
        self.advance()
        return self.apply("if", start, condition, then, self.expression())

    def path(self, term: Term, start: int) -> Term:
        while True:
            if self.take("."):
                name = self.field_name(term)
                term = self.made(terms.Member, start, of=term, name=name)
            elif not self.take("["):
                return term
            elif self.take("*"):
                self.expect("]")
                self.nesting += 1
                self.limit(self.nesting)
                item = self.path(self.made(terms.Local, start, name="*"), start)
                self.nesting -= 1
                return self.made(terms.Comprehension, start, name="*", over=term, item=item)
            else:
                index = self.expression()
                self.expect("]")
                if isinstance(index, terms.Const) and isinstance(index.value, str):
                    term = self.made(terms.Member, start, of=term, name=index.value)
                else:
                    term = self.made(terms.Item, start, of=term, index=index)

    def field_name(self, owner: Term) -> str:
        if self.token.kind != "name":
            raise self.unexpected("a field's name")
        match owner:
            case terms.Member(of=terms.Local(name="$ctx"), name="nodes"):
                rest = _HYPHENATED.match(self.text, self.token.end)  # A node's id may have hyphens.
                assert rest
                self.token = self.token._replace(text=self.token.text + rest[0], end=rest.end())
        return self.advance().text

    def atom(self) -> Term:
        kind, text, start, _ = self.token
        if kind in ("number", "string") or text in _CONSTANTS:
            value = self.constant()
            return self.made(terms.Const, start, value=value)
        if kind == "name" and text not in _KEYWORDS:
            self.advance()
            if self.take("("):
                if text == "approved" and self.take("by"):  # The one argument that has a name.
                    self.expect("=")
                return self.apply(text, start, *self.series(self.argument, ")"))
            return self.made(terms.Local, start, name=text)
        if self.take("("):
            term = self.expression()
            self.expect(")")
            return term
        if self.take("["):
            return self.list_or_comprehension(start)
        if self.take("{"):
            seen: set[str] = set()
            fields = dict(self.series(lambda: self.field(seen), "}"))
            return self.made(terms.Record, start, names=tuple(fields), items=(*fields.values(),))
        raise self.unexpected("a value")

    def constant(self) -> str | int | float | None:
        kind, text, _, _ = self.token
        value: str | int | float | None
        if kind == "string":
            value = _ESCAPE.sub(_unescape, text[1:-1])
        elif kind == "number":
            value = int(text) if text.isdigit() and len(text) < 300 else float(text)
        else:
            value = _CONSTANTS[text]
        if fault := json_fault(value):
            raise self.error(f"this value cannot be used: {fault}")
        self.advance()
        return value

    def field(self, seen: set[str]) -> tuple[str, Term]:
        if self.token.kind not in ("name", "string"):
            raise self.unexpected("a field's name")
        name = str(self.constant()) if self.token.kind == "string" else self.advance().text
        if name in seen:
            raise self.error(f"the field `{name}` is given twice", "remove one")
        seen.add(name)
        self.expect(":")
        return name, self.expression()

    def series(self, element: Callable[[], _T], closing: str) -> list[_T]:
        elements = []
        while not self.take(closing):
            elements.append(element())
            self.separator(closing)
        return elements

    def separator(self, closing: str) -> None:
        if self.token.text != closing and not self.take(","):
            raise self.unexpected(f"`,` or `{closing}`")

    def list_or_comprehension(self, start: int) -> Term:
        if self.take("]"):
            return self.made(terms.ListOf, start, items=())
        first = self.expression()
        if not self.take("for"):
            self.separator("]")
            items = (first, *self.series(self.expression, "]"))
            return self.made(terms.ListOf, start, items=items)
        return self.comprehension(first, start, "]")

    def argument(self) -> Term:
        """Parse an argument. As in Python, a comprehension here needs no brackets."""
        start = self.token.start
        term = self.expression()
        return self.comprehension(term, start) if self.take("for") else term

    def comprehension(self, item: Term, start: int, closing: str = "") -> Term:
        name = self.token.text
        if not name.isidentifier() or name in _KEYWORDS or name in _CONSTANTS:
            raise self.unexpected("a name for each item")
        self.advance()
        self.expect("in")
        over = self.expression(_IF)  # An `if` after this is the filter.
        where = self.expression(_IF) if self.take("if") else None
        if closing:
            self.expect(closing)
        return self.made(terms.Comprehension, start, name=name, over=over, item=item, where=where)
