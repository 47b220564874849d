"""The sparse features of a candidate, whose weights are learned from examples alone."""

import re
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import pairwise

from lattice.heads.fields.arithmetic import Sums, size_of
from lattice.heads.fields.candidates import LEGAL_FORM, Candidate, Document, squeezed
from lattice.text.field_roles import Kind
from lattice.text.glossary import words_of

_CONTEXT = 80
_MOST_WORDS = 8


@lru_cache(maxsize=1 << 16)
def hashed(cue: str) -> int:
    return zlib.crc32(cue.encode(errors="surrogatepass"))


class Cues:
    """Names the cues of one document's candidates of one kind."""

    def __init__(self, document: Document, kind: Kind, sums: Sums) -> None:
        self._document, self._kind, self._sums = document, kind, sums
        self._lines = [" | ".join(cell.text for cell in row) for row in document.grid.rows]

    def of(self, candidate: Candidate) -> Iterator[str]:
        text, first, last = self._document.text, candidate.cell, candidate.last_cell
        before = text[max(first.start, candidate.start - _CONTEXT) : candidate.start]
        after = text[candidate.end : min(last.end, candidate.end + _CONTEXT)]
        caption = candidate.caption
        yield from _described("caption", caption.text)
        yield from (f"means {each}" for each in caption.meaning.concepts)
        yield f"meaning {sorted(caption.meaning.concepts)}"
        yield f"before {_shape(before)[-2:]}"
        yield f"after {_shape(after)[:2]}"
        yield from (f"then {each}" for each in words_of(after)[:2])
        yield from self._line("above", first.row - 1)
        yield from self._line("below", last.row + 1)
        yield f"row {min(first.row, 8)}"
        yield f"fifth {5 * first.row // len(self._lines)}"
        yield f"column {min(first.column, 4)}"
        if self._kind == "phrase":
            yield from self._phrase(candidate, before, after)
            return
        yield f"shape {_shape(candidate.text)}"
        yield f"length {len(candidate.text)}"
        alike = self._occurrences[candidate.value]
        yield f"count {min(len(alike), 4)}"
        yield f"is first {alike[0].end == candidate.end}"
        for other in alike[:_MOST_WORDS]:
            if other.end != candidate.end:
                yield from (f"elsewhere {each}" for each in other.caption.meaning.concepts)
        yield f"order {min(self._order[candidate.value], 3)}"
        if self._kind == "amount":
            yield from self._amount(candidate, before)

    def _amount(self, candidate: Candidate, before: str) -> Iterator[str]:
        size = size_of(candidate)
        larger = bisect_left(self._sums.sizes, -size, key=lambda each: -each)
        yield f"rank {min(larger, 5)}"
        yield from (f"plays {each}" for each in self._sums.parts[size])
        sign = re.match(r"\D*", candidate.text)
        nearest = _shape(before)[-2:]
        yield f"currency {sign and sign[0]} after {nearest}"
        yield f"currency {bool(sign and sign[0])} for {self._heading}"

    def _phrase(self, candidate: Candidate, before: str, after: str) -> Iterator[str]:
        lines = candidate.text.splitlines()
        yield f"is {squeezed(candidate.text)}"
        yield f"lines {len(lines)}"
        yield f"whole {not before} {not after}"
        yield f"legal form {bool(LEGAL_FORM.search(candidate.text))}"
        yield f"brackets {candidate.text.count('(') - candidate.text.count(')')}"
        yield f"rest {_shape(after)[:4]}"
        yield from _described("opens", lines[0])
        yield from _described("closes", lines[-1])
        for line in lines:
            yield from _described("has", line)
            yield from (f"holds {e}" for e in self._document.meaning_of(line).concepts)
        if after:
            yield from _described("leaves", after)

    def _line(self, side: str, row: int) -> Iterable[str]:
        if not 0 <= row < len(self._lines):
            return [f"{side} nothing"]
        line = self._lines[row][: 2 * _CONTEXT]
        concepts = (f"{side} means {each}" for each in self._document.meaning_of(line).concepts)
        return (*_described(side, line), *concepts)

    @cached_property
    def _heading(self) -> str:
        return squeezed(self._lines[0])

    @cached_property
    def _occurrences(self) -> dict[Hashable, list[Candidate]]:
        found = defaultdict(list)
        for each in self._document.candidates(self._kind):
            found[each.value].append(each)
        return found

    @cached_property
    def _order(self) -> dict[Hashable, int]:
        return {value: at for at, value in enumerate(self._occurrences)}


@lru_cache(maxsize=1 << 12)
def _described(side: str, line: str) -> tuple[str, ...]:
    """Return the cues of a line: its words, its first and last, and the shapes of its tokens."""
    words, shapes = words_of(line)[:_MOST_WORDS], [_shape(each) for each in line.split()]
    digits = {f"digits {min(len(each), 8)}" for each in re.findall(r"\d+", line)}
    edges = [f"first {words[0]}", f"last {words[-1]}"] if words else []
    edges += (
        [f"starts {shapes[0]}", f"ends {shapes[-1]}", f"stop {shapes[-1][-1]}"] if shapes else []
    )
    pairs = map(" ".join, pairwise(words)) if side == "caption" else ()
    company = ["company"] if LEGAL_FORM.search(line) else []
    return tuple(f"{side} {each}" for each in (*words, *pairs, *sorted(digits), *edges, *company))


def _shape(text: str) -> str:
    """Return "a-9" for "INV-2041"."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text))
