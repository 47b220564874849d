"""Finds the position of each value of a YAML or JSON document in its text."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml import events

from lattice.compiler.parsing.reader import read_source
from lattice.compiler.parsing.tree import Text, WorkflowSource

_BLANK = r"(?:\s|#.*)*+"
_PROPERTIES = re.compile(rf"(?:[&!][^\s,\[\]{{}}]*{_BLANK})*")
_DASH = re.compile(rf"{_BLANK}-")
_COLON = re.compile(r"\s*:")


@dataclass(slots=True)
class Span:
    """A value, less its anchor. A block collection runs to the end of its last line."""

    kind: Literal["scalar", "alias", "mapping", "list"]
    start: int
    end: int
    style: str = ""
    """A scalar's quote or block indicator, or a flow collection's bracket."""
    entries: list["EntrySpan"] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return self.kind in ("mapping", "list") and not self.style


@dataclass(slots=True)
class EntrySpan:
    """A key with its value, or an item. In a block it runs to the end of its last line."""

    start: int
    opened: int
    """Just past its colon or dash."""
    end: int
    value: Span
    name: str = ""
    key: Span | None = None


@dataclass(frozen=True)
class ParsedText:
    """A workflow's text, parsed, with the position of each value."""

    text: str
    file: Path
    source: WorkflowSource
    root: Span | None

    @property
    def is_json(self) -> bool:
        return self.file.suffix.lower() == ".json"


def read_document(text: str, file: Path) -> ParsedText:
    """Parse a text, noting where each value is. Raise `CheckError` if it cannot be parsed."""
    builder = _SpanBuilder(text)
    source = read_source(Text(str(file), text), file, builder.take)
    return ParsedText(text, file, source, builder.root)


class _SpanBuilder:
    """Builds the spans of a document from the YAML parser's events."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.root: Span | None = None
        self.open: list[tuple[Span, list[tuple[Span, str]]]] = []

    def take(self, event: Any) -> None:
        if isinstance(event, events.AliasEvent):
            self.add(Span("alias", event.start_mark.index, event.end_mark.index), "")
        elif isinstance(event, events.ScalarEvent):
            start = self.start_of(event)
            written = self.text[start : event.end_mark.index].rstrip(" \t\n")
            self.add(Span("scalar", start, start + len(written), event.style or ""), event.value)
        elif isinstance(event, events.CollectionStartEvent):
            start, is_list = self.start_of(event), isinstance(event, events.SequenceStartEvent)
            bracket = self.text[start] if self.text[start] in "[{" else ""
            self.open.append((Span("list" if is_list else "mapping", start, start, bracket), []))
        elif isinstance(event, events.CollectionEndEvent):
            span, children = self.open.pop()
            self.close(span, children, event)
            self.add(span, "")

    def start_of(self, event: Any) -> int:
        start: int = event.start_mark.index
        if (event.anchor or event.tag) and (properties := _PROPERTIES.match(self.text, start)):
            is_empty = isinstance(event, events.ScalarEvent) and not (event.value or event.style)
            return event.end_mark.index if is_empty else properties.end()
        return start

    def add(self, span: Span, value: str) -> None:
        if self.open:
            self.open[-1][1].append((span, value))
        elif self.root is None:
            self.root = span

    def close(self, span: Span, children: list[tuple[Span, str]], event: Any) -> None:
        in_flow = bool(span.style) or any(outer.style for outer, _ in self.open)
        if span.kind == "mapping":
            for (key, name), (value, _) in zip(children[::2], children[1::2], strict=True):
                colon = _COLON.match(self.text, key.end)
                opened = colon.end() if colon else key.end
                span.entries.append(self.entry(key.start, opened, value, in_flow, name, key))
        for value, _ in children if span.kind == "list" else ():
            after = span.entries[-1].end if span.entries else span.start
            dash = None if in_flow else _DASH.match(self.text, after)
            start, opened = (dash.end() - 1, dash.end()) if dash else (value.start, value.start)
            span.entries.append(self.entry(start, opened, value, in_flow))
        span.end = event.end_mark.index if span.style else span.entries[-1].end
        if in_flow and not span.style:  # The pair in `[a: b]` is only ever replaced whole.
            span.kind, span.entries = "scalar", []

    def entry(
        self,
        start: int,
        opened: int,
        value: Span,
        in_flow: bool,
        name: str = "",
        key: Span | None = None,
    ) -> EntrySpan:
        if value.start == value.end and not self.text[opened : value.start].lstrip().startswith(
            "&"
        ):
            value.start = value.end = opened  # The parser puts an empty value at the next token.
        if in_flow and value.start == value.end and self.text.startswith(" ", value.end):
            value.start = value.end = value.end + 1  # Without it, the colon is part of the key.
        end = value.end if in_flow else self.text.find("\n", value.end)
        return EntrySpan(start, opened, len(self.text) if end < 0 else end, value, name, key)
