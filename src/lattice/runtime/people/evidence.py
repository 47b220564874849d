"""Lays out what a request is about, for somebody who has never seen the workflow.

Values leave here as text, and highlights as pieces of text. So a reader never counts characters
(a browser counts them differently), and never rounds a long number that it only has to show.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from itertools import accumulate, islice, pairwise

from lattice.lir.nodes import Extract, Node
from lattice.lir.schema import QUOTE, Schema, schema_at
from lattice.lir.values import Json, Path, as_text, exact, path_text
from lattice.runtime.people.plain_words import words
from lattice.runtime.people.questions import Request
from lattice.text.quoted_fields import mark_quotes
from lattice.text.quoting import SourceText, Span
from lattice.text.spans import Quotation, placements

MOST_PASSAGES = 500
MOST_SEARCHED_CHARS = 200_000
_MOST_SOUGHT = 300
_MOST_PLACES = 50


@dataclass(frozen=True)
class Fact:
    """One value, under a label such as "Lines 2, amount"."""

    field: str
    label: str
    text: str
    is_blank: bool
    """Its text is then a word for the absence: "none" or "empty"."""


@dataclass(frozen=True)
class Piece:
    """A stretch of a text, with the fields whose values it states."""

    text: str
    fields: list[str]
    """The fields whose value this piece states."""


@dataclass(frozen=True)
class Passage:
    """One text of the input, cut into pieces."""

    label: str
    pieces: list[Piece]


@dataclass(frozen=True)
class Evidence:
    """A request's input, as a reviewer is shown it."""

    passages: list[Passage]
    left_out: int
    """How many more values the input has."""
    unstated: list[str]
    """The fields that must be quoted, and whose value the text does not state."""


def facts_of(value: Json) -> list[Fact]:
    return [_fact(path, leaf) for path, leaf in _leaves(value)]


def summary_of(given: Json, length: int) -> str:
    """Return the start of an input, to tell its request from others that ask the same."""
    texts = (as_text(leaf)[:length] for _, leaf in islice(_leaves(given), length) if leaf)
    return " ".join(" · ".join(texts).split())[:length]


def evidence_for(request: Request, corrected: Node | None) -> Evidence:
    """Lay out the input, marking where it states the candidate's or the call's values."""
    leaves = _leaves(request.input) if request.input not in ({}, None) else iter(())
    facts = [_fact(*each) for each in islice(leaves, MOST_PASSAGES)]
    left_out = sum(1 for _ in leaves)
    # Labels stand in the text, since a value that recurs is placed by the words before it.
    lines = [f"{each.label}: {each.text}\n" for each in facts]
    ends = list(accumulate(map(len, lines)))
    bounds = [(end - 1 - len(each.text), end - 1) for each, end in zip(facts, ends, strict=True)]
    text = "".join(lines)
    sought, marked = _sought(request, corrected)
    stated, placed = _search(text, bounds, sought, corrected)
    marks: list[list[tuple[Span, str]]] = [[] for _ in facts]
    for span, field in placed:
        marks[bisect_right(ends, span[0])].append((span, field))
    passages = [
        Passage(fact.label, _pieces(text, within, inside))
        for fact, within, inside in zip(facts, bounds, marks, strict=True)
    ]
    absent = (each.path for each in stated if not each.places and not left_out)
    unstated = [path_text(path) for path in absent if QUOTE in schema_at(marked, path)]
    return Evidence(passages, left_out, unstated)


def places_in(text: str, request: Request, corrected: Node | None) -> list[tuple[Span, str]]:
    """Return where one text states the candidate's or the call's values, each with its field."""
    return _search(text, [(0, len(text))], _sought(request, corrected)[0], corrected)[1]


def source_for(text: str, corrected: Node | None) -> SourceText:
    """Return the text, set to read numbers and dates as the corrected node does."""
    return SourceText(text, corrected.locale if isinstance(corrected, Extract) else None)


def texts_in(given: Json) -> list[str]:
    """Return the texts of an input that `evidence_for` shows."""
    return [leaf for _, leaf in islice(_leaves(given), MOST_PASSAGES) if isinstance(leaf, str)]


def _search(
    text: str, bounds: Sequence[Span], sought: Json, corrected: Node | None
) -> tuple[list[Quotation], list[tuple[Span, str]]]:
    """Return all the places of each value, and those to mark with their fields."""
    source, is_searched = source_for(text, corrected), len(text) <= MOST_SEARCHED_CHARS
    stated = list(islice(_stated(sought, source, bounds), _MOST_SOUGHT * is_searched))
    placed = placements(stated, source) if corrected else {}
    marks = []
    for each in filter(lambda each: each.places, stated):
        # An extracted value was read from one place. A call's is worth seeing wherever it stands.
        spans = each.places if corrected is None else [placed.get(each.path, each.places[0])]
        marks += [(span, path_text(each.path)) for span in spans]
    return stated, marks


def _sought(request: Request, corrected: Node | None) -> tuple[Json, Schema]:
    if isinstance(corrected, Extract):
        return request.candidate, mark_quotes(corrected.result, corrected.quote)
    return {name: arg for each in request.permits for name, arg in each["args"].items()}, {}


def _stated(values: Json, source: SourceText, bounds: Sequence[Span]) -> Iterator[Quotation]:
    starts = [start for start, _ in bounds]

    def is_in_a_value(span: Span) -> bool:
        at = bisect_right(starts, span[0]) - 1
        return at >= 0 and span[1] <= bounds[at][1]

    for path, value in _leaves(values):
        if isinstance(value, str | int | float) and not isinstance(value, bool) and value != "":
            found = (source.places_of(each) for each in _readings(value))
            places = next(filter(None, (list(filter(is_in_a_value, each)) for each in found)), [])
            yield Quotation(path, value, places[:_MOST_PLACES])


def _readings(value: str | float) -> Iterator[str | Decimal | date]:
    if not isinstance(value, str):
        yield exact(value)
        return
    if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        with suppress(ValueError):
            yield date.fromisoformat(value)
    yield value


def _pieces(text: str, within: Span, marks: list[tuple[Span, str]]) -> list[Piece]:
    cuts = sorted({*within, *(at for span, _ in marks for at in span)})
    pieces = [Piece(text[start:end], []) for start, end in pairwise(cuts)]
    for (start, end), field in marks:
        for piece in pieces[bisect_left(cuts, start) : bisect_left(cuts, end)]:
            piece.fields.append(field)
    return pieces


def _leaves(value: Json, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    if value and isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, step))
    else:
        yield path, value


def _fact(path: Path, leaf: Json) -> Fact:
    parts = (f" {each + 1}" if isinstance(each, int) else f", {words(each)}" for each in path)
    label = "".join(parts).removeprefix(",").strip()
    is_blank = leaf is None or leaf in ("", [], {})
    if isinstance(leaf, bool):
        text = "yes" if leaf else "no"
    else:
        text = ("none" if leaf is None else "empty") if is_blank else as_text(leaf)
    return Fact(path_text(path), label[:1].upper() + label[1:], text, is_blank)
