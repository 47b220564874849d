"""Tells a cell that a person changed from one that a spreadsheet only saved in its own way."""

import re
import unicodedata
from contextlib import suppress
from decimal import Decimal

from lattice.lir.errors import LatticeError
from lattice.lir.values import Json, as_text
from lattice.tables import convert_cell
from lattice.tables.xlsx_text import MAX_CELL_LENGTH
from lattice.text.notation import read_date, read_number

_UNSEEN = re.compile(r"[\s\x00-\x1f\x7f\u200b-\u200f\ufeff]+")
_ROUNDED = re.compile(r"-?\d([.,]\d+)?E[-+]\d+|-?\d+[.,]\d{6,}", re.IGNORECASE)
_MOMENT = re.compile(r"\d+([-/.:T ]+\d+)+( ?[AP]M)?", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"\d{1,2}[-/]\d{1,2}")
_WITH_MONTH_NAME = re.compile(r"\d{1,2}[-. ]+[^\W\d]{3,4}\.?|[^\W\d]{3,4}[-. ]+\d{1,2}")
_LONGEST_VALUE = 60
_DIGITS_KEPT = 15


def is_as_written(cell: Json, written: Json) -> bool:
    """Say whether a cell still holds what was written to it, however it is now spelt."""
    if isinstance(cell, dict | list) and isinstance(written, dict | list):
        return cell == written
    now, before = _evened(cell), _evened(written)
    if now == before or _is_same_text(now, before):
        return True
    if not now or max(len(now), len(before)) > _LONGEST_VALUE:
        return False
    if before.lower() in ("true", "false"):
        with suppress(LatticeError):
            return convert_cell(now, {"type": "boolean"}) is (before.lower() == "true")
    return _is_same_number(cell, now, written, before) or _is_same_moment(now, before)


def _evened(value: Json) -> str:
    """Even out white space, the storing of accents, and the mark that forces a cell to be text."""
    text = "" if value is None else unicodedata.normalize("NFC", as_text(value))
    return _UNSEEN.sub(" ", text).strip().removeprefix("'")


def _is_same_text(now: str, before: str) -> bool:
    """Allow for a cell that was cut at its limit, and for an encoding that lacks some letters."""
    if len(before) > len(now) > MAX_CELL_LENGTH * 0.9:
        before = before[: len(now)]
    if len(now) != len(before):  # Windows writes two question marks for an emoji.
        before = re.sub("[\U00010000-\U0010ffff]", "??", before)
    return len(now) == len(before) and all(
        new == old or (not old.isascii() and new in ("?", unicodedata.normalize("NFKD", old)[0]))
        for new, old in zip(now, before, strict=True)
    )


def _is_same_number(cell: Json, now: str, written: Json, before: str) -> bool:
    is_rounded = bool(_ROUNDED.fullmatch(now))
    for new in _numbers(cell, now):
        for old in _numbers(written, before):
            slack = abs(old).scaleb(1 - _DIGITS_KEPT)
            if is_rounded:  # A CSV file gets only the digits that the cell had room to show.
                slack = max(slack, Decimal(1).scaleb(new.adjusted() - 5) / 2)
            if abs(new - old) <= slack:
                return True
    return False


def _numbers(value: Json, text: str) -> tuple[Decimal, ...]:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if is_number or _ROUNDED.fullmatch(text):
        return (Decimal(text.replace(",", ".")),)
    is_bare = re.fullmatch(r"[-+]?\d([\d.,' ]*\d)?", text)
    return read_number(text) if is_bare else ()


def _is_same_moment(now: str, before: str) -> bool:
    """Compare dates and times, which come back in the order and the words of the user's region."""
    if _DAY_AND_MONTH.fullmatch(before) and _WITH_MONTH_NAME.fullmatch(now):
        return _parts(now)[:1] in ([each] for each in _parts(before))
    if ":" not in before:
        return not set(read_date(before)).isdisjoint(read_date(now.removesuffix("T00:00:00")))
    if not (_MOMENT.fullmatch(now) and _MOMENT.fullmatch(before)):
        return False
    (day, time), (old_day, old_time) = _day_and_time(now), _day_and_time(before)
    return time == old_time and (day == old_day or _is_same_moment(day, old_day))


def _day_and_time(text: str) -> tuple[str, tuple[int, int] | None]:
    """Split off the hour and the minute. The usual formats show no seconds."""
    if (found := re.search(r"[T ]*(\d{1,2}):(\d\d)[\d:. ]*([AP]M)?$", text, re.IGNORECASE)) is None:
        return text, (0, 0)
    hour, half = int(found[1]), (found[3] or "").upper()
    hour = hour % 12 + 12 * (half == "PM") if half else hour
    return text[: found.start()].replace(":", " "), (hour, int(found[2]))


def _parts(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", text)]
