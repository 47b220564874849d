"""Converts a cell to what a schema wants, or says why it cannot."""

import datetime as dt
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TypeVar

from lattice.lir.advice import Advice, Option
from lattice.lir.errors import FileError, LatticeError, suggest
from lattice.lir.schema import Schema, type_of, types_of, without_null
from lattice.lir.values import Json, as_text, exact, plain, preview, written_fraction
from lattice.tables.grid import is_blank
from lattice.tables.json_files import read_json
from lattice.text.decoding import tidy
from lattice.text.notation import Habits, is_locale, read_date, read_number

Reading = TypeVar("Reading")

NOT_CALCULATED = "#NOT CALCULATED!"
"""Stands for a formula whose result the workbook does not hold."""

_SHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"}
_NOTHING = {"-", "–", "—", "n/a", "#n/a", "na", "nan", "null", "none"}
_TRUE = {"true", "t", "yes", "y", "1", "on", "x", "✓", "ja", "oui", "sí", "si", "sim"}
_FALSE = {"false", "f", "no", "n", "0", "off", "nein", "nee", "non", "não"}
_TRUE |= {"wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}  # Excel translates these.
_FALSE |= {"falsch", "faux", "falso", "onwaar"}

_ROUNDED_BY_EXCEL = re.compile(r"\d[.,]\d{1,5}E\+[1-9]\d")
_CLOCK = re.compile(
    r"(?:\A|[T ])(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[AP]\.? ?M\.?)? ?"
    r"(?:(?P<offset>[-+]\d\d(?::?\d\d)?)|Z|UTC|GMT)?\Z",
    re.IGNORECASE,
)
_LEDGER_MARK = re.compile(r"(?<![A-Za-z])(?:CR|DR|DB|OD|S)\.?\Z", re.IGNORECASE)
_ZERO_IN_ACCOUNTS = re.compile(r"[$€£¥₹] *-|- *[$€£¥₹]")
_EXCEL_DAY_ZERO = dt.datetime(1899, 12, 30)
_EXCEL_DAY = re.compile(r"[2-7]\d{4}(\.\d+)?")  # 1954 to 2119.


class CellError(LatticeError):
    """A cell cannot be converted to its field's type."""

    code = "bad_cell"


class AmbiguousCell(CellError):
    """A cell can be read in more than one way."""

    code = "ambiguous_cell"


@dataclass(frozen=True, slots=True)
class Style:
    """What is known of how a cell was written."""

    locale: str | None = None
    habits: Habits = Habits.NONE

    def __post_init__(self) -> None:
        if self.locale is not None and not is_locale(self.locale):
            fix = "use a name such as en-US, en-GB or de"
            raise FileError(f"`{self.locale}` is not a locale", fix=fix)


PLAIN = Style()


def convert_cell(cell: Json, schema: Schema | bool, style: Style = PLAIN) -> Json:
    """Convert a cell to the schema's type, or to None if it is blank. It is not validated."""
    return Converter(schema).from_cell(cell, style)


def convert_json(value: Json, schema: Schema | bool, style: Style = PLAIN) -> Json:
    """Convert a JSON value, but only where the schema would refuse it as it is."""
    return Converter(schema).from_json(value, style)


class Converter:
    """Converts cells and JSON values to the type of one schema."""

    def __init__(self, schema: Schema | bool) -> None:
        self.types = types_of(schema)
        self.schema = without_null(schema)
        self._choices: list[Json] = self.schema.get("enum", [])
        self._dated = self.schema.get("format") in ("date", "date-time")
        self._free_text = "string" in self.types and not self._choices and not self._dated

    @cached_property
    def fields(self) -> dict[str, "Converter"]:
        declared = self.schema.get("properties", {})
        names = [*declared, *self.schema.get("required", ())]
        return {name: Converter(declared.get(name, True)) for name in names}

    @cached_property
    def _item(self) -> "Converter":
        return Converter(self.schema.get("items", True))

    @property
    def reads_notation(self) -> bool:
        """Say whether the notation of numbers or dates can matter to this schema."""
        return self._dated or ("integer" in self.types and "string" not in self.types)

    def from_cell(self, cell: Json, style: Style) -> Json:
        """Convert a value that was typed into a cell."""
        if is_blank(cell):
            return None
        if not isinstance(cell, str):
            if "number" not in self.types and type(cell) is int and abs(cell) >= 10**15:
                raise _digits_lost(cell)
            return self.from_json(cell, style)
        text = tidy(cell)
        if not self._free_text and text.lower() in _NOTHING and not self._matching(text):
            return None
        if text == NOT_CALCULATED:
            raise CellError(
                "its formula has no stored result", fix="open the workbook and save it again"
            )
        if text in _SHEET_ERRORS:
            raise CellError(f"it holds the spreadsheet error {text}", fix="correct its formula")
        if "number" not in self.types and _ROUNDED_BY_EXCEL.fullmatch(text):
            raise _digits_lost(text)
        return self._from_text(text, style)

    def from_json(self, value: Json, style: Style) -> Json:
        """Convert a JSON value, but only if the schema would refuse it as it is."""
        if value is None:
            return None
        if isinstance(value, dict):
            known = self.fields
            return {k: known[k].from_json(v, style) if k in known else v for k, v in value.items()}
        if isinstance(value, list):
            if "prefixItems" in self.schema:
                return value
            return [self._item.from_json(item, style) for item in value]
        if isinstance(value, str):
            return value if self._free_text else self.from_cell(value, style)
        if type_of(value) in self.types:
            return value
        if isinstance(value, bool):
            return self._from_text(as_text(value), style)
        return self._from_text(f"{exact(value):f}", Style(habits=Habits.DECIMAL_POINT))

    def _from_text(self, text: str, style: Style) -> Json:
        if self._free_text:
            return text
        if len(matching := self._matching(text)) == 1:
            return matching[0]
        if "string" in self.types:
            if self._choices:
                labels = map(as_text, self._choices)
                raise CellError(f"{preview(text)} is not a choice", fix=suggest(text[:200], labels))
            return self._date(text, style)
        if text[0] in "[{" and self.types & {"array", "object"}:
            try:
                return self.from_json(read_json(text, ""), style)
            except FileError as error:
                raise CellError(error.message, fix=error.fix) from None
        if "integer" in self.types and (readings := read_number(text, style.locale, style.habits)):
            return self._number(text, readings)
        if "integer" in self.types and _ZERO_IN_ACCOUNTS.fullmatch(text):
            return 0
        if "boolean" in self.types and text.lower() in _TRUE | _FALSE:
            return text.lower() in _TRUE
        if "array" in self.types:
            return [self._item.from_cell(item, style) for item in self._split(text)]
        if "integer" in self.types:
            raise CellError(f"{preview(text)} is not a number", fix="write one such as 1234.5")
        if "boolean" in self.types:
            raise CellError(f"{preview(text)} is neither true nor false", fix="write yes or no")
        raise CellError(f"{preview(text)} is not an object", fix='write JSON, as in {"a": 1}')

    def _matching(self, text: str) -> list[Json]:
        return [text] if text in self._choices else self._by_folded.get(_fold(text), [])

    @cached_property
    def _by_folded(self) -> dict[str, list[Json]]:
        found: dict[str, list[Json]] = {}
        for choice in self._choices:
            found.setdefault(_fold(as_text(choice)), []).append(choice)
        return found

    def _number(self, text: str, readings: Sequence[Decimal]) -> Json:
        if _LEDGER_MARK.search(text):  # A bank's credit is money in, and a ledger's is money out.
            message = f"{preview(text)} is marked as a credit or debit, which may have either sign"
            fix = "write a minus sign where the amount is negative, or make the field a string"
            raise CellError(message, fix=fix)
        if "number" not in self.types:
            readings = [each for each in readings if each == each.to_integral_value()]
        if not readings:
            raise CellError(f"{preview(text)} is not a whole number")
        numbers = [
            plain(each) if each == int(each) else written_fraction(f"{each:f}") for each in readings
        ]
        return _only(text, numbers, "en-US or de")

    def _date(self, text: str, style: Style) -> str:
        moment = _read_moment(text, style)
        if self.schema["format"] == "date":
            return moment.date().isoformat()
        zoned = moment.replace(tzinfo=moment.tzinfo or dt.UTC).isoformat()
        return text if text == zoned else zoned.replace("+00:00", "Z")

    def _split(self, text: str) -> list[str]:
        if self._item._matching(text):
            return [text]
        marks = ("\n", ";", "|", ", " if self._item.reads_notation else ",")
        mark = next((mark for mark in marks if mark in text), "\n")
        return [item for item in text.split(mark) if item.strip()]


def _fold(label: str) -> str:
    plain_label = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", plain_label)


def _digits_lost(cell: Json) -> CellError:
    return CellError(
        f"{cell} is a long number that a spreadsheet has rounded",
        fix="format the column as text, and enter or export it again",
    )


def _only(text: str, readings: Sequence[Reading], locales: str) -> Reading:
    if len(readings) > 1:
        raise AmbiguousCell(
            f"{preview(text)} is ambiguous: it could be {' or '.join(map(str, readings))}",
            fix=Advice("say how it is written with ", Option("locale"), f", such as {locales}"),
        )
    return readings[0]


def _read_moment(text: str, style: Style) -> dt.datetime:
    if _EXCEL_DAY.fullmatch(text):
        return _EXCEL_DAY_ZERO + dt.timedelta(seconds=round(float(text) * 86400))
    text = " ".join(text.split())  # Newer systems put a narrow space before AM.
    clock = _CLOCK.search(text)
    day = text[: clock.start()].removesuffix(" at").rstrip(", ") if clock else text
    if readings := read_date(day, style.locale, style.habits):
        with suppress(ValueError):
            time = _read_time(clock) if clock else dt.time()
            return dt.datetime.combine(_only(text, readings, "en-US, en-GB or ja"), time)
    raise CellError(f"{preview(text)} is not a date", fix="write one such as 2025-03-31")


def _read_time(clock: re.Match[str]) -> dt.time:
    hours, rest = clock["clock"].split(":", 1)
    hour = int(hours)
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"][0] in "Pp" else 0)
    return dt.time.fromisoformat(f"{hour:02}:{rest}{clock['offset'] or ''}")
