"""Converts between an extraction's result and the spans of its input, for the tagger."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from lattice.lir.schema import QUOTE, Schema, schema_at, type_of, without_null
from lattice.lir.values import Json, Path, as_text, exact
from lattice.text.quoted_fields import EACH, steps_of
from lattice.text.quoting import SourceText, Span, overlaps

_CUE_CHARS = 30


class Quotation(NamedTuple):
    """One quoted value of a result, and the places where the text states it."""

    path: Path
    value: Json
    places: list[Span]
    """Everywhere that the text states the value."""


def taggable(marked: Schema) -> tuple[str, ...]:
    """List the paths under those top-level fields that are quoted throughout."""
    root = without_null(marked)
    fields = root["properties"].items() if "properties" in root else [("", root)]
    found: list[str] = []
    for name, schema in fields:
        leaves = dict(_leaves(schema, name))
        if all(is_quoted and path.count(EACH) < 2 for path, is_quoted in leaves.items()):
            found += leaves
    return tuple(found)


def _leaves(declared: Schema, path: str) -> Iterator[tuple[str, bool]]:
    schema = without_null(declared)
    if schema.get("properties"):
        for name, each in schema["properties"].items():
            yield from _leaves(each, f"{path}.{name}")
    elif "items" in schema:
        yield from _leaves(schema["items"], path + EACH)
    else:
        yield path, QUOTE in schema


def top_field(field: str) -> str:
    return steps_of(field)[0]


def quotations(
    value: Json, marked: Schema, source: SourceText, path: Path = ()
) -> Iterator[Quotation]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from quotations(item, marked, source, (*path, step))
    elif value is not None and (kind := schema_at(marked, path).get(QUOTE)):
        yield Quotation(path, value, _places(value, kind, source))


def _places(value: Json, kind: str, source: SourceText) -> list[Span]:
    if kind == "number" and type_of(value) in ("integer", "number"):
        return source.places_of(exact(value))
    if kind == "date":
        try:
            return source.places_of(date.fromisoformat(value))
        except (TypeError, ValueError):
            return []
    return source.places_of(as_text(value)) or _respaced(as_text(value), source)


def _respaced(written: str, source: SourceText) -> list[Span]:
    """Return where the text has these words with other spacing, as "No. 1,High St" has."""
    if not (characters := "".join(written.split())):
        return []
    found = re.finditer(r"\s*+".join(map(re.escape, characters)), source.text, re.IGNORECASE)
    return [each.span() for each in found if each.span() in source.places_of(each[0])]


def locate(expected: Json, marked: Schema, source: SourceText, fields: Sequence[str]) -> list[Json]:
    """Return `[field, start, end]` for each value."""
    stated = [each for each in quotations(expected, marked, source) if _field(each.path) in fields]
    in_order = sorted(placements(stated, source).items(), key=lambda entry: entry[1])
    return [[_field(path), *span] for path, span in in_order]


def placements(stated: Sequence[Quotation], source: SourceText) -> dict[Path, Span]:
    """Give each value a span of its own, where it can. One that recurs is placed by context."""
    placed: dict[Path, Span] = {}
    # Those that leave no choice go first, and then guide the rest.
    for each in sorted(stated, key=lambda each: (len(each.places), -len(as_text(each.value)))):
        free = [span for span in each.places if not overlaps(span, placed.values())]
        if free:
            placed[each.path] = min(
                free, key=lambda s: _distance(s, each.path, placed, source.text)
            )
    return placed


def _field(path: Path) -> str:
    return "".join(EACH if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def _distance(span: Span, path: Path, placed: dict[Path, Span], text: str) -> tuple[int, int]:
    """Measure how far a span is from its item's other values, or else from its field's name."""
    if any(isinstance(step, int) for step in path[:-1]):
        kin = [other[0] for place, other in placed.items() if place[:-1] == path[:-1]]
        gaps = (text[min(span[0], start) : max(span[0], start)] for start in kin)
        return min(((gap.count("\n"), len(gap)) for gap in gaps), default=(0, 0))
    before = text[max(0, span[0] - _CUE_CHARS) : span[0]].rpartition("\n")[2].casefold()
    words = set(re.findall(r"[^\W_]+", before))
    return -len(words.intersection(re.findall(r"[^\W_]+", _field(path).casefold()))), 0


def drafted(tagged: Sequence[Json], fields: Sequence[str], text: str) -> Json:
    """Build a reply from tagged spans. In a list, a field that recurs starts the next item."""
    root: dict[str, Json] = {}
    for field in fields:
        if EACH in field:
            *outer, last = "", *steps_of(field.partition(EACH)[0])
            _within(root, outer).setdefault(last, [])
    for field, start, end in sorted(tagged, key=lambda span: span[1]):
        _put(root, ["", *steps_of(field)], text[start:end])
    return root.get("", {})


def _within(holder: dict[str, Json], names: Sequence[str]) -> dict[str, Json]:
    for name in names:
        holder = holder.setdefault(name, {})
    return holder


def _put(holder: dict[str, Json], steps: list[str], value: str) -> bool:
    """Put a value at a path, and return False if the place is taken."""
    if EACH not in steps:
        holder = _within(holder, steps[:-1])
        if steps[-1] in holder:
            return False
        holder[steps[-1]] = value
        return True
    at = steps.index(EACH)
    items, inner = _within(holder, steps[: at - 1])[steps[at - 1]], steps[at + 1 :]
    if not inner:
        items.append(value)
    elif not items or not _put(items[-1], inner, value):
        items.append({})
        _put(items[-1], inner, value)
    return True
