"""Reads a statement far enough to know its parameters and its effect, and that it is only one.

This chooses the default effect. What keeps a `read` from writing is the database's transaction.
"""

import re
from dataclasses import dataclass

from lattice.lir.errors import ConfigError

MAX_CONNECTIONS = 8

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|/\*.*?\*/)
    |(?P<text>[Ee]'(?:[^'\\]|\\.|'')*'|'[^']*'|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))
    |(?P<quoted>"[^"]*"|`[^`]*`)
    |::|:(?P<parameter>[^\W\d]\w*)|(?P<word>\w[\w$]*)|(?P<space>\s+)|.""",
    re.VERBOSE | re.DOTALL,
)
_LIKE_A_PARAMETER = re.compile(r"(?<![:\w$\\]):[\w$]+(?![:\w$])")
"""SQLAlchemy takes this for a parameter even inside a string, unless it is escaped."""
_TEMPLATE = re.compile(r"\{\{|\$\{|\$(?:in|vars|tmp)\.")
_READS = frozenset({"SELECT", "WITH", "VALUES", "TABLE"})
_WRITES = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "CALL"})
_BEFORE_A_TABLE = frozenset(
    {"INTO", "FROM", "ONLY", "OR", "IGNORE", "REPLACE", "ABORT", "FAIL", "ROLLBACK"}
)


@dataclass(frozen=True)
class Limits:
    """The most that one call of a statement may take and give."""

    seconds: float
    rows: int
    size: int


@dataclass(frozen=True)
class Statement:
    """One SQL statement."""

    text: str
    """As SQLAlchemy's `text` takes it."""
    parameters: tuple[str, ...]
    lists: frozenset[str]
    """The parameters that follow `IN`, and so take a list."""
    verb: str
    table: str
    """What a write changes or calls, without its schema."""

    @property
    def writes(self) -> bool:
        return self.verb in _WRITES

    @classmethod
    def parse(cls, written: str) -> "Statement":
        pieces: list[str] = []
        code: list[str] = []
        for token in _TOKEN.finditer(written):
            if token["comment"] or token["space"]:
                pieces.append(" " if token["space"] else _escaped(token[0]) + "\n")
            elif token[0] == ";":
                code.append(";")
            else:
                code.append(token[0].upper() if token["word"] else token[0])
                # The spaces let `:day::date` be seen as a parameter.
                pieces.append(f" {token[0]} " if token["parameter"] else _escaped(token[0]))
        while code[-1:] == [";"]:
            code.pop()
        _check(code, written)
        marks = [(at, each[1:]) for at, each in enumerate(code) if re.match(r":\w", each)]
        lists = frozenset(name for at, name in marks if code[at - 1] == "IN")
        names = tuple(dict.fromkeys(name for _, name in marks))
        return cls("".join(pieces).strip(), names, lists, *_action(code))


def _escaped(piece: str) -> str:
    return _LIKE_A_PARAMETER.sub(r"\\\g<0>", piece)


def _check(code: list[str], written: str) -> None:
    if ";" in code:
        fix = "make a tool of each, or join them with WITH or in a procedure"
        raise ConfigError("`sql` holds several statements", fix=fix)
    if _TEMPLATE.search(written) or any(re.fullmatch(r"':[^\W\d]\w*'", each) for each in code):
        fix = "write a parameter as :name, with no quotes, and give it in the node's `args`"
        raise ConfigError("nothing is ever pasted into the text of `sql`", fix=fix)
    if {"'", '"'} & set(code):
        raise ConfigError("`sql` has a quotation mark that is not closed", fix="close it")
    if next((each for each in code if each != "("), "") not in _READS | _WRITES:
        fix = f"begin it with one of {', '.join(sorted(_READS | _WRITES))}"
        raise ConfigError("`sql` must read or change rows", fix=fix)


def _action(code: list[str]) -> tuple[str, str]:
    """Return the first verb that writes, which may be inside a WITH, and its table."""
    for at, word in enumerate(code):
        follows_a_clause = code[0] == "WITH" and code[at - 1] in ("(", ")")
        if word in _WRITES and (not at or (follows_a_clause and code[at + 1 : at + 2] != ["("])):
            rest = [each for each in code[at + 1 :] if each not in _BEFORE_A_TABLE]
            while rest[1:2] == ["."]:
                rest = rest[2:]
            return word, "".join(rest[:1]).strip('"`').upper()
    return "SELECT", ""
