"""Escapes and unescapes the characters that an xlsx cell cannot hold."""

import re

MAX_SHEET_ROWS = 1_048_576
MAX_CELL_LENGTH = 32_767
LONG_TEXT_SHEET = "Long text"
CONTINUED = re.compile(rf"… \[continued in {LONG_TEXT_SHEET}, rows (\d{{1,7}})-(\d{{1,7}})\]\Z")

_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_ESCAPED = re.compile(r"_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")


def continued(first_row: int, last_row: int) -> str:
    return f"… [continued in {LONG_TEXT_SHEET}, rows {first_row}-{last_row}]"


def escape(text: str) -> str:
    """Escape the characters that XML cannot carry, as Excel does."""
    return _UNSAFE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def unescape(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)
