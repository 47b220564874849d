"""The values that a document offers for a field: every amount, date, code, currency or phrase."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from lattice.heads.fields.captions import PERCENTAGE, Caption, Captions
from lattice.text import glossary
from lattice.text.cells import Cell, Grid
from lattice.text.field_roles import Kind
from lattice.text.glossary import Meaning
from lattice.text.notation import find_dates
from lattice.text.notation.currencies import codes_of, currency_after, currency_before
from lattice.text.quoting import SourceText, Span, is_boundary, number_spans

LEGAL_FORM = re.compile(
    r"(?<![\w.])(?:g?mbh(?: & co\.? kg)?|ag|kg|ohg|gbr|ug|e\. ?[kv]|a\. ?g|ltda?|limited|llc|llp"
    r"|plc|inc|corp|corporation|& co|pty|pvt|s\.?[aà]\.? ?r\.?l|s\.?a\.?s\.?u?|eurl"
    r"|s\.?a(?:\.u|\.? de c\.?v)?"
    r"|s\.?l\.?u?|s\.?r\.?l|s\.?p\.?a|s\.?n\.?c|b\.?v|n\.?v|v\.?o\.?f|bvba|sp\. ?z ?o\. ?o"
    r"|sp\. ?[jk]|s\.r\.o|a\.s|a/s|aps|ab|oyj?|kft|zrt|lda|sdn\.? ?bhd|bhd|berhad|s/b|d\.o\.o|ооо)"
    r"\.?(?![\w-]|\.\w)|株式会社|有限公司",
    re.IGNORECASE,
)

_LETTERS = r"[^\W\u0e00-\u0eff\u2e80-\ud7af]+"
_TOKEN = re.compile(rf"{_LETTERS}(?:(?:[-/]|(?<=\d)[.,:](?=\d)|(?<=\d)\.){_LETTERS})*")
_CODE_PREFIX = re.compile(r"(?<![\w./-])[A-Z]{1,4} ?[-/]? \Z")
_CODE_GAP = re.compile(r" (?:[A-Z]{4} )?| ?[-/] ?")
_CURRENCY = re.compile(r"\b(?:[A-Z]{3}|Euros?)\b|(?<![A-Z])[$€£¥₹]")
_USUAL_CURRENCIES = frozenset({"USD", "GBP", "JPY", "INR"})
"""Of those that share a sign."""
_ASIDE = re.compile(r"\(\d{1,3}\)")
_BREAK = re.compile(r":\s*|\s+[-–·•/]\s+|,\s+(?=\S)|\s*(?=\()|(?<=\))\s+")
_PRICED = re.compile(r"\d[.,]\d\d(?![\w.,/-])")
"""A line with a price in it is no part of a phrase of several lines."""
_MOST_BREAKS = 8
_MOST_LINES = 6
_LONGEST_PHRASE = 300


@dataclass(frozen=True, slots=True)
class Candidate:
    """A stretch of a document that could be a field's value."""

    text: str
    start: int
    cell: Cell
    last_cell: Cell
    """Where it ends, if it takes several lines."""
    value: Hashable
    """The parsed amount or date, or the normalised text. Equal values are one answer."""
    caption: Caption

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def squeezed(text: str) -> str:
    return "".join(text.split()).casefold()


def _as_rate(amount: Candidate) -> Candidate:
    meaning = amount.caption.meaning.joined(Meaning(("rate",)))
    return replace(amount, caption=amount.caption._replace(meaning=meaning))


class Document:
    """A text with its layout, which finds each kind of candidate when that is first wanted."""

    def __init__(
        self,
        text: str,
        locale: str | None = None,
        meaning_of: Callable[[str], Meaning] = glossary.meaning_of,
    ) -> None:
        self.text, self.grid, self.meaning_of = text, Grid(text), meaning_of
        self.source, self._locale = SourceText(text, locale), locale
        self._dates = self._by_cell(find_dates(text, locale))
        self.figures = {cell: self._figures_in(cell) for cell in self.grid.cells()}
        self._captions = Captions(text, self.grid, dict(self.figures), meaning_of)
        self._found: dict[Kind, list[Candidate]] = {}
        self._counts: dict[Kind, Counter[Hashable]] = {}

    def candidates(self, kind: Kind) -> list[Candidate]:
        if kind not in self._found:
            finders = {
                "amount": self._amounts,
                "date": self._days,
                "code": self._codes,
                "currency": self._currencies,
                "phrase": self._phrases,
            }
            self._found[kind] = list(finders[kind]())
        return self._found[kind]

    def count(self, kind: Kind, value: Hashable) -> int:
        """Return how often a value is stated."""
        if kind not in self._counts:
            self._counts[kind] = Counter(each.value for each in self.candidates(kind))
        return self._counts[kind][value]

    def captions(self) -> Iterator[str]:
        """Yield the captions of its values, and the short cells that may be captions or titles."""
        kinds: tuple[Kind, ...] = ("date", "code", "amount")
        yield from (each.caption.text for kind in kinds for each in self.candidates(kind))
        heads = (
            cell.text.partition(":")[0] for cell in self.grid.cells() if not self.figures[cell]
        )
        yield from (each for each in heads if len(each.split()) < 5)

    @cached_property
    def is_understood(self) -> bool:
        """Say whether enough of the captions are known to show that the language is."""
        captions = {each.caption.meaning for each in self.candidates("code")}
        known = [each for each in captions if each.concepts and not each.unknown]
        return len(known) > 1 or len(known) == len(list(filter(None, captions)))

    def with_currency(self, amount: Candidate) -> Candidate | None:
        """Return the amount together with the currency that stands before it, if one does."""
        start = currency_before(self.text, amount.start)
        if start is None or start < amount.cell.start:
            return None
        return replace(amount, text=self.text[start : amount.end], start=start)

    def has_currency(self, amount: Candidate) -> bool:
        return bool(self.with_currency(amount) or currency_after(self.text, amount.end))

    def party_caption(self, cell: Cell) -> str:
        """Return the words with which a cell opens, if they are like "Sold by " or "Bill to "."""
        found = re.match(r"(?:\w+ ){1,2}?\w{1,3} (?=\w)", cell.text)
        meaning = self.meaning_of(found[0]) if found else Meaning()
        return (
            found[0] if found and not meaning.unknown and meaning.has("seller", "customer") else ""
        )

    def is_quotable(self, candidate: Candidate) -> bool:
        return is_boundary(self.text, candidate.start) and is_boundary(self.text, candidate.end)

    @cached_property
    def rates(self) -> set[Decimal]:
        """Return the percentages that the document states."""
        return {Decimal(each.replace(",", ".")) for each in PERCENTAGE.findall(self.text)}

    def _by_cell(self, spans: list[Span]) -> dict[Cell, list[Span]]:
        found: dict[Cell, list[Span]] = {}
        ordered, at = sorted(spans), 0
        for cell in self.grid.cells():
            inside = found[cell] = []
            while at < len(ordered) and ordered[at][0] < cell.end:
                if ordered[at][0] >= cell.start and ordered[at][1] <= cell.end:
                    inside.append(ordered[at])
                at += 1
        return found

    @cached_property
    def _numbers(self) -> dict[Cell, list[Span]]:
        return self._by_cell(number_spans(self.text, self._locale))

    def _figures_in(self, cell: Cell) -> list[Span]:
        """Return the cell's dates and tokens with digits. A number with spaces in it is one."""
        tokens = (each.span() for each in _TOKEN.finditer(self.text, cell.start, cell.end))
        figures: list[Span] = []
        for start, end in sorted([*self._dates[cell], *self._numbers[cell], *tokens]):
            if figures and start < figures[-1][1]:
                figures[-1] = figures[-1][0], max(end, figures[-1][1])
            elif re.search(r"\d", self.text[start:end]):
                figures.append((start, end))
        return [
            span for span in figures if not (self.is_percentage(span[1]) or self._is_aside(span))
        ]

    def _is_aside(self, figure: Span) -> bool:
        """Say whether a figure is a note within a caption, as in "Total (3) to pay"."""
        return bool(_ASIDE.fullmatch(self.text, max(0, figure[0] - 1), figure[1] + 1))

    def is_percentage(self, end: int) -> bool:
        return self.text[end : end + 2].lstrip(" ").startswith("%")

    def _made(self, cell: Cell, span: Span, value: Hashable, head: str) -> Candidate:
        caption = self._captions.of(cell, span[0], head)
        return Candidate(self.text[span[0] : span[1]], span[0], cell, cell, value, caption)

    def _amounts(self) -> Iterator[Candidate]:
        for cell, spans in self._numbers.items():
            dated = {at for start, end in self._dates[cell] for at in range(start, end)}
            for start, end in spans:
                written = self.text[start:end]
                is_part = re.match(r"[-/:]\d", self.text[end : end + 2]) or re.fullmatch(
                    r"\d[-/:]", self.text[max(0, start - 2) : start]
                )
                if start in dated or is_part or not re.search(r"\d", written):
                    continue
                if values := self.source.numbers(written):
                    amount = self._made(cell, (start, end), values[0], "amount")
                    yield _as_rate(amount) if self.is_percentage(end) else amount

    def _days(self) -> Iterator[Candidate]:
        for cell, spans in self._dates.items():
            for start, end in spans:
                if days := self.source.dates(self.text[start:end]):
                    yield self._made(cell, (start, end), days[0], "date")

    def _codes(self) -> Iterator[Candidate]:
        """Yield each token with a digit, and each run of them, as in "FV 12/2025" or an IBAN."""
        for cell, figures in self.figures.items():
            runs: list[Span] = []
            for start, end in figures:
                is_date = (start, end) in self._dates[cell]
                if runs and not is_date and _CODE_GAP.fullmatch(self.text, runs[-1][1], start):
                    runs[-1] = runs[-1][0], end
                elif not is_date:
                    runs.append((start, end))
            prefixed = [
                (found.start(), end)
                for start, end in (*runs, *self._dates[cell])
                if (found := _CODE_PREFIX.search(self.text, max(cell.start, start - 7), start))
                and not self.meaning_of(found[0]).has("number", "tax")
            ]
            for start, end in dict.fromkeys([*figures, *runs, *prefixed]):
                start += len(self.text[start:end]) - len(self.text[start:end].lstrip("-("))
                yield self._made(cell, (start, end), squeezed(self.text[start:end]), "number")

    def _currencies(self) -> Iterator[Candidate]:
        """Yield the currencies beside numbers, and the codes and signs that stand alone."""
        for cell, numbers in self._numbers.items():
            spans = [each.span() for each in _CURRENCY.finditer(self.text, cell.start, cell.end)]
            for start, end in numbers:
                if (first := currency_before(self.text, start)) is not None:
                    spans.append((first, first + len(self.text[first:start].rstrip(". "))))
                if last := currency_after(self.text, end):
                    spans.append((last - len(self.text[end:last].lstrip()), last))
            for start, end in sorted(set(spans)):
                if codes := codes_of(self.text[start:end]):
                    code = min(codes & _USUAL_CURRENCIES or codes)
                    yield self._made(cell, (start, end), code, "currency")

    def _phrases(self) -> Iterator[Candidate]:
        """Yield the parts of each cell between its breaks, and runs of lines that have one cell."""
        rows = self.grid.rows
        for cell in self.grid.cells():
            starts, ends = self._breaks(cell)
            for start in starts:
                caption = self._captions.of(cell, start, "name")
                stops = [(cell, end) for end in ends if end > start]
                if (
                    cell is rows[cell.row][-1]
                    and start in starts[:2]
                    and not _PRICED.search(cell.text)
                ):
                    for row in rows[cell.row + 1 : cell.row + _MOST_LINES]:
                        if _PRICED.search(row[0].text):
                            break
                        later = self._breaks(row[0])[1] if row[0].text else []
                        stops += [(row[0], end) for end in dict.fromkeys(later[:1] + later[-2:])]
                        if len(row) > 1:
                            break
                for last, end in stops:
                    text = self.text[start:end]
                    if len(text) <= _LONGEST_PHRASE and any(map(str.isalnum, text)):
                        yield Candidate(text, start, cell, last, squeezed(text), caption)

    def _breaks(self, cell: Cell) -> tuple[list[int], list[int]]:
        """Return where a phrase may start in a cell, and where it may end."""
        starts, ends = {cell.start}, {cell.end}
        for found in list(_BREAK.finditer(self.text, cell.start, cell.end))[:_MOST_BREAKS]:
            starts.add(found.end())
            ends.add(found.start())
        if opening := self.party_caption(cell):
            starts.add(cell.start + len(opening))
        ends.update(each.end() for each in LEGAL_FORM.finditer(self.text, cell.start, cell.end))
        return sorted(starts - {cell.end}), sorted(ends - {cell.start})[-2 * _MOST_BREAKS :]
