"""Decides which originals a question shows, and where on their pages its values stand."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from lattice.contracts.originals import StoredOriginal
from lattice.lir.nodes import Node
from lattice.lir.values import Json
from lattice.runtime.people.evidence import MOST_SEARCHED_CHARS, places_in, source_for, texts_in
from lattice.runtime.people.questions import Request
from lattice.text.visible import DOUBT

_SHORTEST_WITHIN = 100
"""A shorter text may be found inside another document's by chance."""


@dataclass(frozen=True)
class ValueBox:
    """Where a page states a field's value, or one line of it."""

    field: str
    page: int
    box: list[float]
    """Left, top, right and bottom, in fractions of the page."""


@dataclass(frozen=True)
class ShownOriginal:
    """A PDF or a picture that a question is about."""

    content_hash: str
    name: str
    pages: int
    """Up to the last that has any words."""
    values: list[ValueBox]


@dataclass(frozen=True)
class PageWord:
    """A word on a page, with the values that choosing it could mean."""

    text: str
    box: list[float]
    numbers: list[str]
    """The readings of the number that it is a part of. There are several if that is ambiguous."""
    dates: list[str]


def shown_with(given: Json, originals: Iterable[StoredOriginal]) -> list[StoredOriginal]:
    """Keep the originals whose whole text the question shows anyway.

    So whoever is asked about one attachment of a mail, or about a part of a document, is given
    no other attachment, and no page of the rest.
    """
    texts = [" ".join(each.split()) for each in texts_in(given)]

    def is_shown(original: StoredOriginal) -> bool:
        text = " ".join(original.text.split())
        is_long = len(text) >= _SHORTEST_WITHIN
        return any(text in each if is_long else text == each for each in texts)

    return list({each.content_hash: each for each in originals if is_shown(each)}.values())


def page_count(original: StoredOriginal) -> int:
    return int(max((each[2] for each in original.words), default=0))


def describe(original: StoredOriginal, request: Request, corrected: Node | None) -> ShownOriginal:
    """Give an original with the boxes of the candidate's values, or of the call's."""
    boxes = [
        ValueBox(field, page, box)
        for (start, end), field in places_in(original.text, request, corrected)
        for page, box in _lines(original, start, end)
    ]
    return ShownOriginal(original.content_hash, original.name, page_count(original), boxes)


def words_on(original: StoredOriginal, page: int, corrected: Node | None) -> list[PageWord]:
    """List a page's words in reading order. Numbers and dates read as the document writes them."""
    words = [(int(start), int(end), box) for start, end, on, *box in original.words if on == page]
    text = original.text
    if words and len(text) > MOST_SEARCHED_CHARS:  # The page's own habits must then do.
        first = words[0][0]
        text = text[first : words[-1][1]]
        words = [(start - first, end - first, box) for start, end, box in words]
    source = source_for(text, corrected)
    return [
        PageWord(
            text[start:end].removesuffix(DOUBT),
            box,
            [f"{each:f}" for each in source.numbers_at((start, end))],
            [each.isoformat() for each in source.dates_at((start, end))],
        )
        for start, end, box in words
    ]


def _lines(original: StoredOriginal, start: int, end: int) -> Iterator[tuple[int, list[float]]]:
    """Yield the page and the box of each line of a stretch of the text."""
    inside = (each for each in original.words if each[0] < end and start < each[1])
    lines = groupby(inside, lambda each: (each[2], original.text.count("\n", start, int(each[0]))))
    for (page, _), words in lines:
        left, top, right, bottom = zip(*(each[3:] for each in words), strict=True)
        yield int(page), [min(left), min(top), max(right), max(bottom)]
