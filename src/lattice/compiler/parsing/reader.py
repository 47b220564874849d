"""Parses YAML 1.2 or JSON text into a tree.

The tree is built from the parser's events with an explicit stack, so depth and the size that
aliases expand to are known, and refused, before any work is spent on them.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, StreamMark
from ruamel.yaml.reader import ReaderError

from lattice.compiler.parsing.findings import Findings, refusal
from lattice.compiler.parsing.tree import MAX_DEPTH, MAX_VALUES, Text, Tree, WorkflowSource
from lattice.lir.diagnostics import CheckError, Location
from lattice.lir.errors import FileError
from lattice.lir.values import Json, json_fault

MAX_CHARACTERS = 2_000_000
MAX_EXPANDED_CHARACTERS = 10 * MAX_CHARACTERS
MAX_FILE_BYTES = 64_000_000

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,299})|0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]|[^\s,:\[\]{}]+')
_PASTED = (
    (r"^(```)", "a Markdown code fence", "remove it"),
    (r"^ *(?:-|[\w$]+:)?(\xa0)", "a no-break space", "type an ordinary space in its place"),
)
_STRING_TAG = "tag:yaml.org,2002:str"
_QUOTE_IT = "put the whole value in quotes: '…'"


def read_text(path: Path, what: str = "the workflow") -> Text:
    """Read a source file. `what` names it if it cannot be opened."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            limit = f"{MAX_FILE_BYTES // 10**6} MB"
            raise FileError(f"the file is larger than the limit of {limit}", where=str(path))
        decoded = content.decode(json.detect_encoding(content))
    except OSError as error:
        raise FileError(
            f"cannot read {what}: {error.strerror}", where=str(path), fix="check the path"
        ) from None
    except UnicodeDecodeError:
        raise FileError(
            "the file is not UTF-8 text", where=str(path), fix="save it as UTF-8"
        ) from None
    return Text(str(path), re.sub(r"\r\n?", "\n", decoded))


def read_source(
    text: Text, path: Path, watch: Callable[[Any], None] | None = None
) -> WorkflowSource:
    """Parse a text into a tree, or raise `CheckError`. Lesser mistakes are kept in the result.

    `watch` is called with each of the parser's events that was accepted.
    """
    if len(text.content) > MAX_CHARACTERS:
        raise _too_large(f"is longer than {MAX_CHARACTERS:,} characters", Location(text.file, 1))
    reader = _TreeBuilder(text)
    is_json = path.suffix.lower() == ".json"
    stream = _json_events(text) if is_json else YAML(typ="safe", pure=True).parse(text.content)
    tree = reader.read(stream, watch)
    return WorkflowSource(tree, path.resolve(), path, reader.findings.in_order())


def _json_events(text: Text) -> Iterator[Any]:
    """Yield YAML events for JSON text. A YAML parser would misread a comment, or U+2028."""
    try:
        json.loads(text.content, parse_int=str)
    except json.JSONDecodeError as error:
        fix = "JSON has double quotes, no comments and no comma after the last item"
        at = text.locate(error.pos, error.pos)
        raise refusal("syntax", f"this is not valid JSON: {error.msg}", at, fix) from None
    except RecursionError:
        pass  # The reader's own limit comes first, and says where.
    for token in _JSON_TOKEN.finditer(text.content):
        start, end = (StreamMark(text.file, index, 0, 0) for index in token.span())
        if token[0] in "[{":
            opening = events.SequenceStartEvent if token[0] == "[" else events.MappingStartEvent
            yield opening(None, None, True, start, end)
        elif token[0] in "]}":
            closing = events.SequenceEndEvent if token[0] == "]" else events.MappingEndEvent
            yield closing(start, end)
        elif token[0].startswith('"'):
            yield events.ScalarEvent(None, None, True, json.loads(token[0]), start, end, '"')
        else:
            yield events.ScalarEvent(None, None, True, token[0], start, end)


def _too_large(problem: str, at: Location) -> CheckError:
    fix = "split it into workflows that CALL each other, and keep data in files of its own"
    return refusal("too_large", f"the workflow {problem}, which is the limit", at, fix)


def plain_value(written: str) -> Json:
    """Read an unquoted scalar by YAML 1.2's core schema, except that `00123` stays a string."""
    if _INTEGER.fullmatch(written):
        return int(written, 0)
    if not _DECIMAL.fullmatch(written):
        return _WORDS.get(written, written)
    number = float(written)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


@dataclass
class _OpenCollection:
    """A list or mapping that has begun. A mapping's keys and values alternate in `children`."""

    event: Any
    before: tuple[int, int]
    children: list[Tree] = field(default_factory=list)
    height: int = 0

    @property
    def wants_key(self) -> bool:
        return isinstance(self.event, events.MappingStartEvent) and len(self.children) % 2 == 0


class _TreeBuilder:
    """Builds a tree from the YAML parser's events."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.findings = Findings()
        self.stack = [_OpenCollection(None, (0, 0))]
        self.anchors: dict[str, tuple[Tree, int, int, int]] = {}
        self.values = self.characters = 0

    def read(self, stream: Iterable[Any], watch: Callable[[Any], None] | None) -> Tree:
        try:
            for event in stream:
                self.take(event)
                if watch:
                    watch(event)
        except MarkedYAMLError as error:
            raise self.pasted() or self.explained(error) from None
        except ReaderError as error:
            at = self.text.locate(error.position, error.position)
            message = f"the file holds the control character U+{error.character:04X}"
            raise refusal("syntax", message, replace(at, source_line=""), "remove it") from None
        except (ValueError, OverflowError, AssertionError) as error:  # A bad escape or directive.
            at = Location(self.text.file, 1)
            raise refusal("syntax", f"this is not valid YAML: {error}", at) from None
        documents = [tree for tree in self.stack[0].children if tree.written != ""]
        if len(documents) > 1:
            message = "the file holds more than one YAML document"
            raise refusal("syntax", message, documents[1].at, "keep one workflow in each file")
        return documents[0] if documents else Tree(None, self.text.locate(0, 0))

    def place(self, event: Any) -> Location:
        return self.text.locate(event.start_mark.index, event.end_mark.index)

    def take(self, event: Any) -> None:
        if (tag := getattr(event, "tag", None)) not in (None, _STRING_TAG):
            message = f"YAML reads `{tag}` as a tag, and a workflow has none"
            raise refusal("syntax", message, self.place(event), _QUOTE_IT)
        if isinstance(event, events.ScalarEvent):
            self.add(self.scalar(event), event.anchor, 0, self.grow(event, 1, len(event.value), 0))
        elif isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"no finished anchor is named `{event.anchor}`"
                raise refusal("syntax", message, self.place(event), f"if it is text, {_QUOTE_IT}")
            tree, values, characters, height = self.anchors[event.anchor]
            self.add(tree, None, height, self.grow(event, values, characters, height))
        elif isinstance(event, events.CollectionStartEvent):
            if self.stack[-1].wants_key:
                raise self.collection_as_key(event)
            self.stack.append(_OpenCollection(event, self.grow(event, 1, 0, 1)))
        elif isinstance(event, events.CollectionEndEvent):
            done = self.stack.pop()
            is_list = isinstance(event, events.SequenceEndEvent)
            value = self.items(done) if is_list else self.entries(done)
            tree = Tree(value, self.place(done.event))
            self.add(tree, done.event.anchor, done.height + 1, done.before)

    def grow(self, event: Any, values: int, characters: int, height: int) -> tuple[int, int]:
        before = self.values, self.characters
        self.values += values
        self.characters += characters
        if len(self.stack) + height - 1 > MAX_DEPTH:
            raise _too_large(f"is nested more than {MAX_DEPTH} levels deep", self.place(event))
        if self.values > MAX_VALUES:
            raise _too_large(f"expands to more than {MAX_VALUES:,} values", self.place(event))
        if self.characters > MAX_EXPANDED_CHARACTERS:
            problem = f"expands to more than {MAX_EXPANDED_CHARACTERS:,} characters"
            raise _too_large(problem, self.place(event))
        return before

    def add(self, tree: Tree, anchor: str | None, height: int, before: tuple[int, int]) -> None:
        parent = self.stack[-1]
        parent.children.append(tree)
        parent.height = max(parent.height, height)
        if anchor:
            self.anchors[anchor] = (
                tree,
                self.values - before[0],
                self.characters - before[1],
                height,
            )

    def scalar(self, event: Any) -> Tree:
        is_plain = not event.style and event.tag is None
        value = plain_value(event.value) if is_plain else event.value
        if event.style == '"':  # JSON spells a character past U+FFFF as two escapes.
            value = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        at = self.place(event)
        if fault := json_fault(value):
            raise refusal("syntax", f"this value cannot be used: {fault}", at)
        span = (self.text, event.start_mark.index + bool(event.style), event.end_mark.index)
        return Tree(value, at, written=event.value if is_plain else None, span=span)

    def items(self, done: _OpenCollection) -> list[Tree]:
        items: list[Tree] = []
        for item in done.children:
            before = (items[-1].written or "") if items and done.event.flow_style else ""
            if "$" in before and before.count("(") > before.count(")") and item.span:
                items[-1] = self.rejoined(items[-1], item)
            else:
                items.append(item)
        return items

    def entries(self, done: _OpenCollection) -> dict[str, Tree]:
        entries: dict[str, Tree] = {}
        inherited: dict[str, Tree] = {}
        last = None
        for key, value in zip(done.children[::2], done.children[1::2], strict=True):
            if not key.is_scalar:
                raise refusal("syntax", "a key must be text", key.at)
            if "\xa0" in (key.written or "") and (error := self.pasted()):
                raise error
            if done.event.flow_style and last and entries[last].written and self.has_no_colon(key):
                entries[last] = self.rejoined(entries[last], key)
            elif key.written == "<<" and not value.is_scalar:
                for base in value.value if isinstance(value.value, list) else [value]:
                    if not isinstance(base.value, dict):
                        raise refusal("syntax", "`<<` merges only mappings", key.at)
                    inherited = base.value | inherited
            elif key.text in entries:
                message = f"`{key.text}` is already given on line {entries[key.text].head.line}"
                self.findings.error("duplicate_key", message, key.at, "remove or rename one")
            else:
                last = key.text
                at = key.at if value.written == "" else value.at
                entries[last] = Tree(value.value, at, key.at, value.written, value.span)
        return inherited | entries

    def has_no_colon(self, key: Tree) -> bool:
        end = key.span[2] if key.span else 0
        return self.text.content[end : end + 80].lstrip().startswith((",", "}"))

    def rejoined(self, first: Tree, rest: Tree) -> Tree:
        """Report a value that a comma cut in two, and mend it so that nothing else is blamed."""
        assert first.span and rest.span
        start, end = first.span[1], max(first.span[2], rest.span[2])
        if end - start > 1000:
            raise refusal("unquoted_comma", "a comma ends this value early", first.at, _QUOTE_IT)
        whole = self.text.content[start:end]
        message = "inside `{…}` or `[…]`, YAML ends this value at its comma"
        self.findings.error("unquoted_comma", message, first.at, _QUOTE_IT)
        return replace(first, value=whole, written=whole, span=(self.text, start, end))

    def collection_as_key(self, event: Any) -> CheckError:
        start = event.start_mark.index
        if self.text.content.startswith("{{", max(0, start - 1)):
            message = "YAML reads a value that starts with `{{` as a mapping"
            at = self.text.locate(start - 1, start + 1)
            return refusal("unquoted_template", message, at, _QUOTE_IT)
        return refusal("syntax", "a key must be text", self.place(event), _QUOTE_IT)

    def pasted(self) -> CheckError | None:
        """Make the error for a stray character that came with pasted text, if there is one."""
        for pattern, what, fix in _PASTED:
            if found := re.search(pattern, self.text.content, re.MULTILINE):
                return refusal("syntax", f"this is {what}", self.text.locate(*found.span(1)), fix)
        return None

    def explained(self, error: MarkedYAMLError) -> CheckError:
        mark = error.problem_mark or error.context_mark
        at = self.text.locate(mark.index, mark.index)
        problem, context = str(error.problem), str(error.context)
        before = at.source_line[: at.column - 1]
        if "\t" in at.source_line[: at.column] and (not before.strip() or "'\\t'" in problem):
            return refusal("tab", "YAML does not allow a tab here", at, "use spaces")
        if "flow" in context and ("$" in before or "{{" in at.source_line):
            message = "inside `{…}` or `[…]`, YAML ends a value at a comma or a bracket"
            return refusal("unquoted_comma", message, at, _QUOTE_IT)
        fix = "line this up with the keys beside it" if not before.strip() else _QUOTE_IT
        if "escape" in problem:
            fix = "use single quotes, which keep a backslash as it is"
        elif "flow" in context or "quoted" in context:
            fix = f"close the bracket or quote that opens on line {error.context_mark.line + 1}"
        elif "simple key" in context:
            at = self.text.locate(error.context_mark.index, error.context_mark.index)
            fix = "write `key: value`, with a space after the colon"
        elif "mapping values" in problem:
            fix = f"check this line's indentation; if a value holds `: `, {_QUOTE_IT}"
        return refusal("syntax", f"this is not valid YAML: {problem}", at, fix)
