"""Translates the tables' SQL and its values into a statement for PostgreSQL.

Values are quoted here and not bound by the server, so that a whole transaction can be one message.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import count

from psycopg.abc import Transformer

_MARK = re.compile(r"\?(\d*)")
_LONG_TEXT = re.compile(r"(\w+) == (\?\d+)")
_VALUES = re.compile(r"(INSERT .* VALUES )(\([^()]*\))(.*)")
_ESCAPED = re.compile("\1(.)")


def statement(sql: str, values: Sequence[object], quoting: Transformer) -> bytes:
    literals = [quoting.as_literal(storable(value)) for value in values]
    return b"".join([literals[part] if isinstance(part, int) else part for part in _parts(sql)])


def statements(sql: str, rows: Sequence[Sequence[object]], quoting: Transformer) -> list[bytes]:
    """Build a statement for each row, or one for them all if it is an INSERT."""
    if not rows or not (insert := _VALUES.fullmatch(sql)):
        return [statement(sql, row, quoting) for row in rows]
    each = b", ".join([statement(insert[2], row, quoting) for row in rows])
    return [insert[1].encode() + each + insert[3].encode()]


def storable(value: object) -> object:
    """Replace NUL, which PostgreSQL's text cannot hold, with a stand-in that sorts the same."""
    if isinstance(value, str):
        return value.replace("\1", "\1\2").replace("\0", "\1\1")
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError("the number is too large")
    return value


def as_it_was(value: object) -> object:
    if isinstance(value, str) and "\1" in value:
        return _ESCAPED.sub(lambda escaped: chr(ord(escaped[1]) - 1), value)
    return value


@lru_cache(maxsize=256)
def _parts(sql: str) -> list[bytes | int]:
    """Split SQL into its text and, in between, the indexes of its values."""
    numbers = count(1)
    sql = _MARK.sub(lambda mark: f"?{mark[1] or next(numbers)}", sql)
    sql = _LONG_TEXT.sub(r"(hashtextextended(\1, 0) = hashtextextended(\2, 0) AND \1 = \2)", sql)
    parts = _MARK.split(sql.replace(" LIKE ", " ILIKE "))
    return [int(part) - 1 if at % 2 else part.encode() for at, part in enumerate(parts)]
