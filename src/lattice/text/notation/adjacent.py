"""What stands beside some digits, and whether it belongs to their number."""

import re
from enum import Enum, auto
from typing import TypeAlias

from lattice.text.notation.conventions import (
    THIN_SPACE,
)
from lattice.text.notation.currencies import currency_after, currency_before
from lattice.text.visible import Span
from lattice.util.patterns import lazy_pattern

SPACE = rf"[ {THIN_SPACE}]"
TELLING = lazy_pattern(r"\d[.,]\d\d\Z|\d[.,' ]\d{3}")
NUMBER_NEXT = lazy_pattern(r"[^\S\n]?-?\d")
NUMBER_LAST = lazy_pattern(r"\d[^\S\n]?\Z")
REACH = 16


class Belongs(Enum):
    """Whether a mark or a word beside some digits is part of their number."""

    NO = auto()
    PERHAPS = auto()
    """A quote of the whole says that it is."""
    UNKNOWN = auto()
    """No quote says which."""
    YES = auto()


Extension: TypeAlias = tuple[Belongs, Span]


def with_currency(text: str, span: Span) -> Span:
    """Widen a number's span by its currency. One between two numbers goes with the nearer."""
    start, end = span
    before = currency_before(text, start)
    if before is not None and not (
        text[start - 1].isspace() and precedes(NUMBER_LAST, text, before) and not _pair(text, end)
    ):
        return before, end
    after = currency_after(text, end)
    if after is None or (
        NUMBER_NEXT.match(text, after) and not re.search(r"[.,]", text[start:end])
    ):
        return span
    return start, after


def _pair(text: str, end: int) -> bool:
    """Say whether a number has cents and no currency after it, so the one before is its own."""
    return bool(re.fullmatch(r"\.\d\d", text[end - 3 : end])) and currency_after(text, end) is None


def precedes(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str] | None:
    return pattern.search(text, max(0, at - REACH), at)
