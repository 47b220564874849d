"""Reads a list of items from a table, by deciding which column holds each field of an item."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice, product
from typing import cast

import numpy as np

from lattice.heads.arrays import Arrays, softmax
from lattice.heads.fields.candidates import Document, squeezed
from lattice.heads.fields.cues import hashed
from lattice.heads.fields.tables import ItemCell, ItemTable, ItemTables
from lattice.heads.fields.values import MOST_READINGS, Reading
from lattice.lir.values import Json
from lattice.text.field_roles import FieldSpec
from lattice.text.glossary import Meaning, meaning_of
from lattice.text.quoted_fields import EACH, steps_of

Column = int | None
"""A column's number, or None for a field that the table lacks."""

_NAMED, _TAUGHT, _MULTIPLIES, _ADDS_UP = 6.0, 8.0, 5.0, 3.0
"""Log odds for a column: by its caption, by the examples, and by the table's arithmetic."""
_IF_ADDS_UP, _IF_HEADED, _OTHERWISE = 0.98, 0.85, 0.4
"""The chance that a table's rows are all its items, and no more."""
_MOST_ASSIGNMENTS = 2000
_ROUNDING = Decimal("0.011")


class ItemReader:
    """Reads one list. `arrays` holds the columns in which examples had each field."""

    def __init__(self, specs: Sequence[FieldSpec], arrays: Arrays | None = None) -> None:
        self._specs = specs
        self._uses = [
            _use_of(meaning_of(each.name), meaning_of(each.description)) for each in specs
        ]
        self._taught = set(arrays["columns"].tolist()) if arrays else set()
        self._ceiling = float(arrays["ceiling"]) if arrays else 1.0

    @staticmethod
    def fit(
        specs: Sequence[FieldSpec], examples: Sequence[tuple[Document, list[Json]]]
    ) -> tuple[Arrays, list[bool]]:
        """Fit to documents with their spans. Also say which of them are then read rightly."""
        columns = set()
        for document, spans in examples:
            if table := ItemTables(document).best():
                for spec, at in product(specs, range(len(table.heads))):
                    wanted = _texts(document, [each for each in spans if each[0] == spec.path])
                    if wanted and _texts(document, list(_spans(table, [spec], [at]))) == wanted:
                        columns.add(_column_key(spec, table, at))
        arrays: Arrays = {"columns": np.array(sorted(columns), np.uint32), "ceiling": np.array(1.0)}
        reader, rights, sure = ItemReader(specs, arrays), [], []
        for document, spans in examples:
            best = next(iter(reader.readings(document)), Reading(0, []))
            rights.append(_texts(document, best.spans) == _texts(document, spans))
            sure += rights[-1:] * (best.probability > 0.5)
        return arrays | {"ceiling": np.array((sum(sure) + 3) / (len(sure) + 3))}, rights

    def readings(self, document: Document) -> list[Reading]:
        """Return the likeliest ways to read the table, or none if the document has no table."""
        if (table := ItemTables(document).best()) is None:
            return []
        options = [self._columns(document, table, at) for at in range(len(self._specs))]
        adding = {at for at in range(len(table.heads)) if _adds_up(document, table, at)}
        scored = []
        for chosen in islice(product(*options), _MOST_ASSIGNMENTS):
            columns = [column for _, column in chosen]
            used = [each for each in columns if each is not None]
            if used and len(set(used)) == len(used):
                by_use = dict(zip(self._uses, columns, strict=True))
                score = sum(each for each, _ in chosen) + _arithmetic(table, by_use)
                scored.append((score + _ADDS_UP * (by_use.get("amount") in adding), columns))
        scored.sort(key=lambda each: -each[0])
        if not scored or scored[0][0] <= 0:
            return []
        is_headed = any(table.heads) and table.is_whole
        extent = _IF_ADDS_UP if adding else _IF_HEADED if is_headed else _OTHERWISE
        chances = softmax(np.array([score for score, _ in scored])) * extent * self._ceiling
        return [
            Reading(float(chance), list(_spans(table, self._specs, columns)))
            for chance, (_, columns) in zip(chances[:MOST_READINGS], scored, strict=False)
        ]

    def _columns(
        self, document: Document, table: ItemTable, field: int
    ) -> list[tuple[float, Column]]:
        """Return the three likeliest columns for a field with their scores, and its absence."""
        spec, use = self._specs[field], self._uses[field]
        name, scored = meaning_of(spec.name), []
        for at, head in enumerate(table.heads):
            entries = [entry for row in table.rows if (entry := row[at])]
            numbers = sum(bool(each.number) for each in entries)
            if not entries or (spec.type == "number" and numbers < len(entries)):
                continue
            meaning = document.meaning_of(head)
            shared = {*meaning.concepts, *meaning.unknown} & {*name.concepts, *name.unknown}
            theirs = _use_of(meaning, Meaning())
            score = _NAMED if use and use == theirs else -_NAMED / 2 if theirs else -1.0
            score += len(shared) * (_NAMED if use is None else 1.0)
            if use == "description" and spec.type == "text":
                letters = sum(sum(map(str.isalpha, _text(document, each))) for each in entries)
                score += 2 * math.log((letters / len(table.rows) + 0.1) / 2)
            if use == "quantity" and not head:  # Of two factors, the whole one is the count.
                score += 3 * all(_text(document, each).isdigit() for each in entries)
            if use in ("price", "amount") and meaning.has("gross") != name.has("gross"):
                score -= 2.5
            score += _TAUGHT * (_column_key(spec, table, at) in self._taught)
            scored.append((score, cast(Column, at)))
        return [*sorted(scored, key=lambda each: -each[0])[:3], (0.0, None)]


def _use_of(name: Meaning, description: Meaning) -> str | None:
    """Say which of the usual columns a field's name, or a column's caption, is."""
    for meaning in (name, description):
        if meaning.has("tax", "discount"):
            subject = "tax" if meaning.has("tax") else "discount"
            return f"{subject} amount" if meaning.has("amount", "total") else subject
        if meaning.has("quantity") and not meaning.has("price", "amount"):
            return "quantity"
        if meaning.has("number", "reference"):
            return "code"
        if meaning.has("date"):
            return "date"
        if meaning.has("price", "rate") and not meaning.has("total"):
            return "price"
        if meaning.has("amount", "total", "net", "gross"):
            return "price" if meaning.has("unit") else "amount"
        if meaning.has("description", "name", "item"):
            return "description"
        if meaning.has("unit"):
            return "unit"
    return None


def _arithmetic(table: ItemTable, by_use: dict[str | None, Column]) -> float:
    """Score whether quantity times price is the amount, in the rows that have all three."""
    columns = [at for use in ("quantity", "price", "amount") if (at := by_use.get(use)) is not None]
    rows = ([entry.size for at in columns if (entry := row[at])] for row in table.rows)
    holds = [
        abs(row[0] * row[1] - row[2]) <= _ROUNDING * max(Decimal(1), row[0])
        for row in ([each for each in row if each is not None] for row in rows)
        if len(row) == 3
    ]
    return _MULTIPLIES * (1.4 * sum(holds) / len(holds) - 0.4) if holds else 0.0


def _adds_up(document: Document, table: ItemTable, column: int) -> bool:
    """Say whether a column's sum is stated after the table."""
    numbers = [entry.number for row in table.rows if (entry := row[column]) and entry.number]
    total = sum((cast(Decimal, each.value) for each in numbers), Decimal())
    end = max(entry.end for entry in table.rows[-1] if entry)
    later = (each for each in document.candidates("amount") if each.start > end)
    return bool(total) and any(
        each.value == total and each.caption.meaning and not document.is_percentage(each.end)
        for each in later
    )


def _spans(
    table: ItemTable, specs: Sequence[FieldSpec], columns: Sequence[Column]
) -> Iterator[Json]:
    """Yield each value's span, with its item's number in the field's path."""
    rows = [row for row in table.rows if any(at is not None and row[at] for at in columns)]
    for index, row in enumerate(rows):
        for spec, at in zip(specs, columns, strict=True):
            if at is not None and (entry := row[at]):
                place = entry.number if spec.type == "number" and entry.number else entry
                path = [index if step == EACH else step for step in steps_of(spec.path)]
                yield [path, place.start, place.end]


def _column_key(spec: FieldSpec, table: ItemTable, at: int) -> int:
    return hashed(f"{spec.path} {squeezed(table.heads[at]) or (at, len(table.heads))}")


def _text(document: Document, entry: ItemCell) -> str:
    return document.text[entry.start : entry.end]


def _texts(document: Document, spans: list[Json]) -> list[str]:
    return sorted(squeezed(document.text[start:end]) for _, start, end in spans)
