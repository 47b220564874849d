"""Constrains the values that must be copied, so that the model can only pick the source's."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property

from lattice.lir.schema import QUOTE, Schema, Validator
from lattice.models.local.rows import Rows
from lattice.models.local.token_writer import LOOKAHEAD, TokenWriter
from lattice.text.notation import find_dates, read_date, read_number
from lattice.text.quoting import Span, is_boundary, is_start, number_spans, overlaps

_OPENS_A_QUOTE = re.compile(r"[^\w\s,;:]?\w")
_WORD = re.compile(r"\w+")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_IDENTIFIER = re.compile(r"[\w.+-]{1,64}@[\w-]+|[1-9]\d{2,}")
_GROUPING = re.compile(r"(?<=\d)[ ,()-]+(?=\d)")
_CURRENCY = re.compile(r"[$€£¥₹] ?$")
_LONGEST_RUN = 16
_WEIGHT_OF_A_STRAY = 0.05


class QuoteCandidates:
    """The text that quotes come from, and which parts of it are taken."""

    def __init__(self, text: str, locale: str | None) -> None:
        self.text = text
        self.locale = locale
        self.taken: list[Span] = []
        self.item_start: int | None = None
        """Within a list's item: how much of `taken` came before it."""
        self._matches: dict[str, list[Span]] = {}

    def offers(self, schema: Schema) -> bool:
        listed = self._listed(schema)
        return bool(self._words.starts if listed is None else listed)

    def _is_free(self, span: Span) -> bool:
        return not overlaps(span, self.taken)

    def find(self, value: str | float) -> list[Span]:
        """Return the span where an unquoted value stands in the text anyway, if it does."""
        if isinstance(value, str):
            found = re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", self.text, re.IGNORECASE)
            spans = [each.span() for each in found if each[0]]
            if not spans and _ISO_DATE.fullmatch(value):
                dates = self._listed({QUOTE: "date"}) or ()
                spans = [span for span in dates if value in self._spellings("date", span)]
        else:
            number = Decimal(str(value))  # 0.05 may stand as "5%".
            readings = {number, number * 100}
            spans = [
                (start, end)
                for start, end in self._listed({QUOTE: "number"}) or ()
                if readings.intersection(read_number(self.text[start:end], self.locale))
            ]
        return sorted(spans, key=lambda span: not self._is_free(span))[:1]

    def echoes(self, value: str | float) -> bool:
        """Say whether a third of a value's words are in the text, as those of a paraphrase are."""
        words = _WORD.findall(str(value).casefold())
        known = set(_WORD.findall(self.text.casefold()))
        return isinstance(value, str) and 3 * sum(word in known for word in words) >= len(words) > 0

    def lacks_identifier(self, value: str) -> bool:
        """Say whether a value has an email address or a long number that the text does not."""
        stated = _GROUPING.sub("", self.text.casefold())
        return any(each not in stated for each in _IDENTIFIER.findall(value.casefold()))

    async def quote(self, writer: TokenWriter, schema: Schema) -> str:
        """Write a quote and its closing mark. Of equal quotes, take the first that is free."""
        listed = self._listed(schema)
        if listed is None:
            spans = await self._words.quote(writer)
        else:
            options: dict[bytes, list[Span]] = {}
            for span in listed:
                for spelling in self._spellings(schema[QUOTE], span):
                    options.setdefault(_escaped(spelling) + b'"', []).append(span)
            likely = self._likely_cells(listed) if schema[QUOTE] == "number" else set()
            strays = [way for way, at in options.items() if likely and likely.isdisjoint(at)]
            spans = await writer.choose(options, dict.fromkeys(strays, _WEIGHT_OF_A_STRAY))
            spans = sorted(spans, key=lambda span: span not in likely)
        start, end = next(filter(self._is_free, spans), spans[0])
        self.taken.append((start, end))
        return self.text[start:end]

    def _likely_cells(self, numbers: list[Span]) -> set[Span]:
        """Return the free numbers in the row of a list's item, or else all that are free."""
        if self.item_start is None:
            return set()
        beside = self.rows.numbers_beside(self.taken[self.item_start :]) or ()
        free = set(filter(self._is_free, numbers))
        return free.intersection(beside) or free

    def _listed(self, schema: Schema) -> list[Span] | None:
        """List the spans that can fill a field, or return None if any run of words can."""
        rules: Schema = {key: schema[key] for key in ("pattern", "format", "enum") if key in schema}
        if schema[QUOTE] == "text" and not rules:
            return None
        key = json.dumps([schema[QUOTE], rules])
        if key not in self._matches:
            finder = {"number": number_spans, "date": find_dates}.get(schema[QUOTE])
            self._matches[key] = (
                finder(self.text, self.locale) if finder else list(self._matching(rules))
            )
        if ruled_out := schema.get("not", {}).get("enum"):
            return [(a, b) for a, b in self._matches[key] if self.text[a:b] not in ruled_out]
        return self._matches[key]

    def runs_of_words(self) -> list[Span]:
        """List the spans of up to 16 words and marks, leaving off the text's closing mark."""
        ends = [end for end in self._words.ends.values() if end <= len(self.text.rstrip(" .?!"))]
        return list(self._runs(ends))

    def _matching(self, rules: Schema) -> Iterator[Span]:
        validator = Validator(rules)
        for start, end in self._runs(list(self._words.ends.values())):
            if not validator.violations(self.text[start:end]):
                yield start, end

    def _runs(self, ends: list[int]) -> Iterator[Span]:
        for start in self._words.starts.values():
            first = bisect_right(ends, start)
            yield from ((start, end) for end in ends[first : first + _LONGEST_RUN])

    def _spellings(self, kind: str, span: Span) -> list[str]:
        """List the ways to point at a span: "1,234.50" may be written "$1,234.50" or "1234.50"."""
        text = self.text[span[0] : span[1]]
        if kind == "date":
            return [text, *(day.isoformat() for day in read_date(text, self.locale))]
        if kind == "number":
            currency = _CURRENCY.search(self.text, max(0, span[0] - 2), span[0])
            plain = [f"{number:f}" for number in read_number(text, self.locale)]
            return [text, (currency[0] if currency else "") + text, *plain]
        return [text]

    @cached_property
    def rows(self) -> Rows:
        return Rows(self.text, self._listed({QUOTE: "number"}) or ())

    @cached_property
    def _words(self) -> "_Words":
        return _Words(self.text)


class _Words:
    """Every run of whole words in a text, held as the places where one may start and end."""

    def __init__(self, text: str) -> None:
        written = bytearray()
        self.starts: dict[int, int] = {}
        """From an offset in what the model writes, to one in the text. So too `ends`."""
        self.ends: dict[int, int] = {}
        for at, character in enumerate(text):
            if character.isspace():  # A model writes any run of white space as one space.
                written += b"" if written.endswith(b" ") else b" "
                continue
            if is_start(text, at) and _OPENS_A_QUOTE.match(text, at):
                self.starts[len(written)] = at
            written += _escaped(character)
            if is_boundary(text, at + 1):
                self.ends[len(written)] = at + 1
        self._written = bytes(written).rstrip()
        self._ends = list(self.ends)

    async def quote(self, writer: TokenWriter) -> list[Span]:
        """Follow, byte by byte, every place in the text that matches what is written so far."""
        live, length = list(self.starts), 0
        while True:
            ways = {start: self._ways(start, start + length) for start in live}
            byte = await writer.pick([way for each in ways.values() for way in each])
            writer.write(bytes([byte]))
            live = [start for start in live if any(way[0] == byte for way in ways[start])]
            if byte == ord('"') and live[0] + length in self.ends:
                return [(self.starts[start], self.ends[start + length]) for start in live]
            length += 1

    def _ways(self, start: int, at: int) -> list[bytes]:
        first = bisect_left(self._ends, max(at, start + 1))
        last = bisect_right(self._ends, at + LOOKAHEAD)
        ways = [self._written[at:end] + b'"' for end in self._ends[first:last]]
        return [*ways, self._written[at : at + LOOKAHEAD]] if last < len(self._ends) else ways


def _escaped(text: str) -> bytes:
    return json.dumps(text, ensure_ascii=False)[1:-1].encode()
