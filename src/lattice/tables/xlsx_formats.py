"""Applies a cell's number format: leading zeros, fixed text or a currency."""

import re
from functools import lru_cache

from lattice.tables.source import Formatted
from lattice.text.notation import currency_of

_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<sign>[^\]-]*)[^\]]*\]|(?P<setting>\[[^\]]*\])'
    r"|(?P<padding>[_*].)|(?P<digit>[0#?])|(?P<arithmetic>General|[.,%@]|[Ee][-+])|(?P<other>.)"
)
_SECTION = re.compile(r'(?:"[^"]*"|\\.|[^;])+')
_CONDITION = re.compile(r"\[(?P<test>[<>]=?)(?P<limit>\d{1,20})\]")
_LEDGER_MARK = re.compile(r'[^;]*" ?(CR|DR)\.?"[^;]*', re.IGNORECASE)
_LONGEST_FORMAT = 255


def formatted(number: int | float, number_format: str | None) -> Formatted | None:
    """Return what the format shows beyond the number, or None if that is nothing."""
    if not number_format or number_format == "General" or len(number_format) > _LONGEST_FORMAT:
        return None
    pieces, currency = _parsed(_section_for(number, number_format))
    if currency:
        return Formatted(number, currency=currency)
    if pieces and isinstance(number, int) and number >= 0:
        text = _filled(pieces, str(number))
        return Formatted(number, text) if text != str(number) else None
    return None


def ledger_mark(number_format: str | None) -> str | None:
    """Return the `Cr` or `Dr` of a format that shows it in place of the number's sign."""
    found = _LEDGER_MARK.fullmatch((number_format or "")[:_LONGEST_FORMAT])
    return found[1] if found else None


def _section_for(number: int | float, number_format: str) -> str:
    """Choose among sections such as those of `[<=99999]00000;00000-0000`."""
    sections: list[str] = _SECTION.findall(number_format) or [""]
    for section in sections:
        if not (found := _CONDITION.search(section)):
            return section
        limit = int(found["limit"])
        if (
            ("=" in found["test"])
            if number == limit
            else ("<" in found["test"]) == (number < limit)
        ):
            return section
    return sections[-1]


@lru_cache(maxsize=256)
def _parsed(section: str) -> tuple[tuple[tuple[bool, str], ...], frozenset[str]]:
    """Return the pieces of a code's format, each a digit's place or fixed text, and a currency."""
    pieces, is_code = [], True
    for token in _TOKEN.finditer(section):
        kind = token.lastgroup or ""
        is_code &= kind != "arithmetic"
        if kind not in ("setting", "padding", "arithmetic"):
            pieces.append((kind == "digit", token[kind]))
    fixed = "".join(text for is_digit, text in pieces if not is_digit)
    is_padded = "000" in "".join(text for is_digit, text in pieces if is_digit)
    currency = frozenset() if is_code and is_padded else currency_of(f"1 {fixed}")
    has_digits = any(is_digit for is_digit, _ in pieces)
    return tuple(pieces) if is_code and has_digits and "?/" not in section else (), currency


def _filled(pieces: tuple[tuple[bool, str], ...], digits: str) -> str:
    """Fill the places from the right. The first takes all the digits that are left."""
    first = next(at for at, (is_digit, _) in enumerate(pieces) if is_digit)
    shown = []
    for at, (is_digit, text) in reversed(list(enumerate(pieces))):
        if is_digit:
            taken, digits = (digits, "") if at == first else (digits[-1:], digits[:-1])
            text = taken or text.strip("#?")
        shown.append(text)
    return "".join(reversed(shown)).strip()
