"""The evidence for a date or a code, beyond its caption: its form, its place and its rivals."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import chain, groupby, pairwise
from typing import cast

from lattice.heads.fields.arithmetic import has_cents
from lattice.heads.fields.candidates import Candidate, Document
from lattice.heads.fields.caption_evidence import HEAD_OF, OTHER_DATES
from lattice.heads.fields.captions import Caption
from lattice.heads.fields.parties import STREET, Parties
from lattice.text.field_roles import Kind, Target
from lattice.text.quoting import Span

WEIGHTS = {
    "says invoice": 1.0,
    "credited invoice": -7.0,
    "house number": -7.0,
    "in a sentence": -1.5,
    "only date": 5.5,
    "first date": 1.0,
    "dateline": 3.0,
    "with time": 2.0,
    "near number": 2.0,
    "in range": -4.0,
    "later date": 3.8,
    "earlier date": -3.0,
    "date of issue": -2.0,
    "date of payment": 7.0,
    "beside a price": -3.0,
    "far below": -5.0,
    "not a code": -5.0,
    "part of a code": -3.0,
    "short code": -1.5,
    "recurs": 0.7,
}

_RANGE = re.compile(r" ?(?:[-–]|to|bis|au|al|a|tot|t/m|do|through) ?", re.IGNORECASE)
_RANGE_WITHOUT_A_YEAR = re.compile(
    rf"(?<![\w/.,:#-])\d\d?(?:\.|st|nd|rd|th|er|[./]\d\d?\.?)?"
    rf"(?: [^\W\d]{{3,9}})?{_RANGE.pattern}\Z"
)
"""What stands before the last day of "Mar 1 - Apr 1, 2024" or "1. bis 31.03.2024"."""
_TIME = re.compile(r"[ ,|T-]{1,4}\d\d?[:h]\d\d")
_DATELINE = re.compile(r"(?:[^\d:,]{2,30}, (?:\w{2,4} )?)?")
"""What stands before the date at the head of a letter: nothing, or as in "Lyon, le"."""
_NO_CODE = re.compile(r"[\d., ]*[.,]\d\d|\d\d?:\d\d(?::\d\d)?")
_CREDIT = re.compile(
    r"[ck]r[eé]dit(?!or)|avoir|gutschrift|abono|rectificativ|koryguj", re.IGNORECASE
)
_OWN_KINDS: tuple[Kind, ...] = ("code", "date")
_LONGEST_ENTRY = 9
_MOST_CODES = 40


def _names_an_invoice(caption: Caption) -> bool:
    return caption.meaning.has("invoice") and not _CREDIT.search(caption.text)


class DatesAndCodes:
    """Gathers that evidence in one document."""

    def __init__(self, document: Document, parties: Parties) -> None:
        self._document, self._parties = document, parties

    def own(self, candidate: Candidate, target: Target, is_bare: bool) -> Iterator[str]:
        """Yield the evidence for a document's own number or date.

        `is_bare` says that its caption is only "Number" or "Date". That counts for less if another
        caption is fuller, or if it stands among a party's details.
        """
        if is_bare and target.kind in self._fully_named:
            yield "qualified"
        row = [each for each in self._document.grid.rows[candidate.cell.row] if each.text]
        if is_bare and target.kind == "code" and len(row) < 3 and self._parties.has_block(row[0]):
            yield "qualified"
        if is_bare and target.kind == "code" and STREET.search(candidate.cell.text[:300]):
            yield "house number"
        if candidate.caption.meaning.has("invoice") and target.document in (None, "invoice"):
            yield "says invoice"
        if self._has_credit_number and _names_an_invoice(candidate.caption):
            yield "credited invoice"
        if candidate.caption.is_above and candidate.caption.skipped:
            yield "far below"
        if len(candidate.cell.text[:300].split()) > _LONGEST_ENTRY:
            yield "in a sentence"

    @cached_property
    def _has_credit_number(self) -> bool:
        """Whether the document is numbered as a credit note, so that an invoice is another one."""
        captions = (each.caption for each in self._document.candidates("code"))
        return any(
            _CREDIT.search(each.text) and {*each.meaning.concepts} - {"invoice"} == {"number"}
            for each in captions
        )

    @cached_property
    def _fully_named(self) -> set[Kind]:
        return {
            kind
            for kind in _OWN_KINDS
            for each in self._document.candidates(kind)
            if set(each.caption.meaning.concepts) - {"document"} == {"invoice", HEAD_OF[kind]}
        }

    def date(self, candidate: Candidate, target: Target) -> Iterator[str]:
        if candidate.start in self._ranges:
            yield "in range"
        if "due" in target.qualifiers and self._free_dates:
            yield from self._against_the_issue(candidate)
        if target.role != "own":
            return
        meaning = candidate.caption.meaning
        if (
            not self._free_dates
            and meaning.has("paid")
            and not meaning.has(*OTHER_DATES - {"paid"})
        ):
            yield "date of payment"  # A receipt may have no other.
        if not meaning.concepts and candidate.cell.row in self._priced_rows:
            yield "beside a price"
        if self._free_dates == [candidate.value]:
            yield "only date"
        if self._free_dates[:1] == [candidate.value]:
            yield "first date"
        if _DATELINE.fullmatch(self._document.text, candidate.cell.start, candidate.start):
            is_whole = (
                candidate.end >= candidate.cell.end - 1 and not candidate.caption.meaning.concepts
            )
            yield from ["dateline"] * is_whole
        if _TIME.match(self._document.text, candidate.end):
            yield "with time"
        if not self._numbered_rows.isdisjoint(
            range(candidate.cell.row - 1, candidate.cell.row + 2)
        ):
            yield "near number"

    def _against_the_issue(self, candidate: Candidate) -> Iterator[str]:
        """Compare a date with the document's own. A later one may be due, whatever its caption."""
        day, issued = cast(date, candidate.value), cast(date, self._free_dates[0])
        if day == issued:
            yield "date of issue"
        elif day < issued and not candidate.caption.meaning.has("due"):
            yield "earlier date"
        elif not candidate.caption.meaning.has(*OTHER_DATES - {"paid"}):
            yield "later date"

    @cached_property
    def _ranges(self) -> set[int]:
        """Where the dates start that are the first or last day of a period."""
        dates, text = self._document.candidates("date"), self._document.text
        pairs = (
            pair for pair in pairwise(dates) if _RANGE.fullmatch(text, pair[0].end, pair[1].start)
        )
        last_days = (
            each
            for each in dates
            if _RANGE_WITHOUT_A_YEAR.search(text, max(each.cell.start, each.start - 25), each.start)
            and not _TIME.match(text, each.end)
        )
        return {each.start for each in chain(*pairs, last_days)}

    @cached_property
    def _priced_rows(self) -> set[int]:
        """The rows of a table that end in an amount with cents."""
        amounts = self._document.candidates("amount")
        return {each.cell.row for each in amounts if each.cell.column and has_cents(each)}

    @cached_property
    def _free_dates(self) -> list[object]:
        """The dates that no caption gives to something other than the document."""
        free = (
            each.value
            for each in self._document.candidates("date")
            if not each.caption.meaning.has(*OTHER_DATES)
            and each.start not in self._ranges
            and not each.caption.is_in_items
        )
        return list(dict.fromkeys(free))

    @cached_property
    def _numbered_rows(self) -> set[int]:
        codes = self._document.candidates("code")
        return {each.cell.row for each in codes if each.caption.meaning.has("invoice")}

    def code(self, candidate: Candidate, target: Target) -> Iterator[str]:
        document = self._document
        if _NO_CODE.fullmatch(candidate.text) or candidate.start in self._dated:
            is_dashed = candidate.caption.meaning.has("number") and candidate.start in self._dated
            yield "short code" if is_dashed else "not a code"
        if (candidate.start, candidate.end) in self._parts_of_codes:
            yield "part of a code"
        if len(candidate.text) < 3:
            yield "short code"
        elif document.count("code", candidate.value) > 1:
            yield "recurs"

    @cached_property
    def _dated(self) -> set[int]:
        dates = self._document.candidates("date")
        return {each.start for each in dates if not each.text.isdigit()}

    @cached_property
    def _parts_of_codes(self) -> set[Span]:
        """The codes that lie within a longer one, which has a caption."""
        parts: set[Span] = set()
        for _, in_cell in groupby(self._document.candidates("code"), lambda each: each.cell):
            codes = list(in_cell)[:_MOST_CODES]
            for whole in (each for each in codes if each.caption.meaning):
                inside = (e for e in codes if whole.start <= e.start and e.end <= whole.end)
                parts.update((each.start, each.end) for each in inside if each is not whole)
        return parts
