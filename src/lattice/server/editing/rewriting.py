"""Rewrites a document to hold new data, and changes only the text of what differs.

A round trip through a YAML library would indent, wrap and quote the whole file its own way. So the
parser gives only positions, and the rest of the text is copied. The result is read back before it
is trusted: an edit is either exact or refused.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from lattice.lir.diagnostics import CheckError
from lattice.lir.errors import UsageError
from lattice.lir.values import Json
from lattice.server.editing.formatting import Formatter
from lattice.server.editing.spans import EntrySpan, ParsedText, Span, read_document

_MERGE = "<<"
_MOST_COMPARED = 2_000
_COMMA = re.compile(r"^((?:\s|#.*)*+),")


class _Change(NamedTuple):
    """The change to one entry of a list or a mapping. An entry with no `place` is new."""

    place: int | None
    name: str | None = None
    old: Json = None
    new: Json = None
    is_removed: bool = False


def rewritten(document: ParsedText, data: Json) -> ParsedText:
    old, root, text = document.source.tree.data, document.root, document.text
    if _same(old, data) or root is None:
        return document
    step = _step_of(text, root)
    for uses_block_text in (True, False):  # A `|` text would swallow a comment indented below it.
        rewriter = _Rewriter(text, Formatter(document.is_json, step, uses_block_text))
        result = text[: root.start] + rewriter.collection(root, old, data) + text[root.end :]
        with suppress(CheckError):
            after = read_document(result, document.file)
            is_read = after.root is not None and not after.source.findings
            if is_read and after.root and _agrees(after.root, after.source.tree.data, data):
                return after
    raise _refusal("it would remove an anchor that is in use, or pass one of the format's limits")


def _step_of(text: str, root: Span) -> str:
    """Return the file's own unit of indentation."""
    nested = (each.value for each in root.entries if each.value.kind == "mapping")
    inner = next((each for each in nested if each.is_block), None)
    if inner:
        return _line_before(text, inner.start)[len(_line_before(text, root.start)) :] or "  "
    first = _line_before(text, root.entries[0].start) if root.style and root.entries else ""
    return first if first.isspace() else "  "


def _line_before(text: str, position: int) -> str:
    return text[text.rfind("\n", 0, position) + 1 : position]


def _refusal(why: str) -> UsageError:
    problem = f"this change cannot be made in blocks: {why}"
    return UsageError(problem, fix="make it in the text view", code="text_only")


def _same(one: Json, other: Json) -> bool:
    """Compare two values. Unlike `==`, it tells true from 1, and heeds the order of keys."""
    return json.dumps(one) == json.dumps(other)


def _agrees(span: Span, read: Json, wanted: Json) -> bool:
    """Say whether the edited text reads back as the wanted data.

    An alias, and what `<<` brings in, follow their anchor.
    """
    if span.kind == "alias":
        return True
    if span.kind == "list" and isinstance(wanted, list) and len(wanted) == len(span.entries):
        trios = zip(span.entries, read, wanted, strict=True)
        return all(_agrees(entry.value, one, other) for entry, one, other in trios)
    if span.kind == "mapping" and isinstance(wanted, dict):
        own = [entry for entry in span.entries if not _is_merge(entry)]
        return (len(own) < len(span.entries) or read.keys() == wanted.keys()) and all(
            each.name in wanted and _agrees(each.value, read.get(each.name), wanted[each.name])
            for each in own
        )
    return _same(read, wanted)


def _is_merge(entry: EntrySpan) -> bool:
    is_plain = entry.key is not None and not entry.key.style
    return is_plain and entry.name == _MERGE and entry.value.kind != "scalar"


def _aligned(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int | None, int | None]]:
    """Pair old and new positions.

    An entry in another's place is paired with it, to keep its comments.
    """
    shorter = min(len(old), len(new))
    same = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    yield from ((n, n) for n in range(same))
    is_long = len(old) - same > _MOST_COMPARED
    matcher = SequenceMatcher(None, old[same:], new[same:], autojunk=is_long)
    for _, *bounds in matcher.get_opcodes():
        start, end, new_start, new_end = (same + each for each in bounds)
        yield from zip_longest(range(start, end), range(new_start, new_end))


def _changes(span: Span, old: Json, new: Json) -> Iterator[_Change]:
    if span.kind == "list":
        for was, now in _aligned([json.dumps(x) for x in old], [json.dumps(x) for x in new]):
            before, after = None if was is None else old[was], None if now is None else new[now]
            yield _Change(was, None, before, after, now is None)
        return
    names = [entry.name for entry in span.entries]
    inherited = old.keys() - set(names)
    for name in inherited - new.keys():
        raise _refusal(f"`{name}` comes from an anchor, through `<<`")
    wanted = [name for name in new if name not in inherited or not _same(old[name], new[name])]
    if any(map(_is_merge, span.entries)):  # The data has what is inherited first; the text may not.
        kept = [name for name in names if name in wanted or name == _MERGE]
        wanted = kept + [name for name in wanted if name not in names]
    for was, now in _aligned(names, wanted):
        before = None if was is None else old.get(names[was])
        if now is None:
            yield _Change(was, names[was or 0], before, is_removed=True)
        else:
            yield _Change(was, wanted[now], before, new.get(wanted[now]))


def _takes_heading(change: _Change, changes: list[_Change]) -> bool:
    """Say whether a node, edge or other mapping is removed, and not only moved."""
    if not change.is_removed or not isinstance(change.old, dict):
        return False
    is_item_or_node = change.name is None or "op" in change.old
    arrivals = (each for each in changes if each.name == change.name and each.old != each.new)
    return is_item_or_node and all(each.new != change.old for each in arrivals)


def _without_heading(gap: str) -> str:
    """Remove the comment lines directly above an entry from the gap before it."""
    *lines, indent = gap.split("\n")
    while len(lines) > 1 and -1 < lines[-1].find("#") <= len(indent):
        lines.pop()
    return "\n".join([*lines, indent])


def _joined(first: str | None, second: str) -> str:
    """Join the two gaps around a removed entry into one that has all their comments."""
    if first is None:
        return second
    if "#" not in second:
        return first
    return first.rstrip() + second if first else second.lstrip()


class _Rewriter:
    """Rewrites the lists and mappings of one document, copying the text of unchanged entries."""

    def __init__(self, text: str, formatter: Formatter) -> None:
        self.text, self.formatter = text, formatter

    def collection(self, span: Span, old: Json, new: Json) -> str:
        changes = list(_changes(span, old, new))
        return self.block(span, changes) if span.is_block else self.flow(span, changes)

    def indent_at(self, position: int) -> str:
        line = _line_before(self.text, position)
        return line[: len(line) - len(line.lstrip())]

    def gaps(self, span: Span) -> list[str]:
        """Return the text between entries: before each one, and then after the last."""
        bracket = len(span.style)
        ends = [span.start + bracket, *(each.end for each in span.entries)]
        starts = [*(each.start for each in span.entries), span.end - bracket]
        return [self.text[end:start] for end, start in zip(ends, starts, strict=True)]

    def head(self, entry: EntrySpan, change: _Change, *, in_flow: bool) -> str:
        """Return the key and its colon, or the dash."""
        if entry.key is None:
            return self.text[entry.start : entry.opened]
        key = self.text[entry.start : entry.key.end]
        if change.name != entry.name:
            key = self.formatter.scalar(change.name, entry.key.style, in_flow=in_flow)
        return key + (self.text[entry.key.end : entry.opened] or ":")

    def block(self, span: Span, changes: list[_Change]) -> str:
        gaps, indent = self.gaps(span), " " * len(_line_before(self.text, span.start))
        is_airy = len(gaps) > 2 and all(gap.startswith("\n\n") for gap in gaps[1:-1])
        usual = "\n" * (1 + is_airy) + indent
        written: list[str] = []
        carried, sibling = None, span.entries[0].value
        for change in changes:
            if change.place is None:
                is_alike = sibling.kind == "mapping" and isinstance(change.new, dict)
                is_row = is_alike and (change.name is None or "op" in change.new)
                flow = bool(sibling.style) if is_row and "body" not in change.new else None
                gap, text = usual, self.formatter.entry(change.name, change.new, indent, flow=flow)
            else:
                entry, gap = span.entries[change.place], gaps[change.place]
                if change.is_removed:
                    gap = _without_heading(gap) if _takes_heading(change, changes) else gap
                    carried = _joined(carried, gap)
                    continue
                sibling, text = entry.value, self.block_entry(entry, change, indent)
            gap = _joined(carried, gap)
            if not written:
                gap = gap.lstrip()
            elif not gap.startswith("\n"):
                gap = usual + gap
            written.append(gap + text)
            carried = None
        left = (carried or "").rstrip()
        return "".join(written) + (usual + left if left.startswith("#") else left)

    def block_entry(self, entry: EntrySpan, change: _Change, indent: str) -> str:
        span, new, head = entry.value, change.new, self.head(entry, change, in_flow=False)
        before, after = self.text[entry.opened : span.start], self.text[span.end : entry.end]
        if _same(change.old, new):
            return head + self.text[entry.opened : entry.end]
        gaps = [before, *self.gaps(span)[1:]]
        if span.is_block and _can_keep(span, new):  # A first entry's heading is in `before`.
            changes = list(_changes(span, change.old, new))
            for each in changes:
                if each.place is not None and _takes_heading(each, changes):
                    gaps[each.place] = _without_heading(gaps[each.place])
            before = gaps[0]
        if _can_keep(span, new) and span.entries and new:
            return head + before + self.collection(span, change.old, new) + after
        formatter = self.formatter
        if span.style in ("|", ">"):
            header, _, lines = self.text[span.start : span.end].partition("\n")
            after = re.sub(r"^\S+", "", header)
            if own := re.search(rf"^{indent}( +)\S", lines, re.MULTILINE):
                formatter = replace(formatter, step=own[1])
        elif span.is_block:
            after = "".join(gap.rstrip() for gap in gaps[1:])
        elif span.entries and "#" in (inside := "".join(self.gaps(span))):
            after += "".join(f"\n{indent}{each}" for each in re.findall("#.*", inside))
        anchor = re.match(r"\s*&\S+", before)
        comments = before[anchor.end() if anchor else 0 :].rstrip() if "#" in before else ""
        rest = formatter.rest(
            new,
            indent,
            is_item=entry.key is None,
            style=span.style if span.kind == "scalar" else "",
            comments=comments + after,
        )
        return head + (anchor[0] if anchor else "") + rest

    def flow(self, span: Span, changes: list[_Change]) -> str:
        """Rewrite a flow collection.

        Neighbours that both stay keep the gap between them. Other gaps get their comma anew.
        """
        gaps = self.gaps(span)
        bare = [_COMMA.sub(r"\1", gap) for gap in gaps]
        _, is_spread, indent = (bare[-2] if span.entries else "").rpartition("\n")
        usual = f"\n{indent}" if is_spread else " "
        own_line = usual if is_spread else f"\n{self.indent_at(span.start)}{self.formatter.step}"
        written: list[str] = []
        carried, previous = None, -1
        for change in changes:
            if change.place is None:
                gap, text = usual if written else bare[0], self.flow_entry(span, change, usual)
                if change is changes[-1] and "#" in bare[-1] and span.entries:
                    gap = bare[-1].rstrip() + own_line  # The last line keeps its comment.
                    gaps[-1] = bare[-1] = bare[-1][len(bare[-1].rstrip()) :]
            elif change.is_removed:
                gap = bare[change.place]
                gap = _without_heading(gap) if _takes_heading(change, changes) else gap
                carried, previous = _joined(carried, gap), -2
                continue
            else:
                gap = usual if written and not change.place else bare[change.place]
                text = self.changed_flow_entry(span.entries[change.place], change)
            if change.place == previous + 1:
                written.append(gaps[previous + 1] + text)
            else:
                written.append("," * bool(written) + _spaced(_joined(carried, gap)) + text)
            carried, previous = None, -2 if change.place is None else change.place
        closing = gaps[-1] if written else bare[-1] if "#" in bare[-1] else ""
        if carried and "#" in carried:
            closing = _spaced(carried) + bare[-1].lstrip()
        return span.style + "".join(written) + closing + self.text[span.end - 1]

    def flow_entry(self, span: Span, change: _Change, gap: str) -> str:
        head = "" if change.name is None else f"{self.formatter.flow(change.name)}: "
        siblings = [each.value for each in span.entries if each.value.entries]
        is_spread = not siblings or "\n" in self.text[siblings[-1].start : siblings[-1].end]
        if self.formatter.is_json and "\n" in gap and is_spread:
            return head + self.formatter.spread(change.new, gap[1:])
        last = span.entries[-1].value if span.entries and change.name is None else None
        return head + self.formatter.flow(change.new, last.style if last else "")

    def changed_flow_entry(self, entry: EntrySpan, change: _Change) -> str:
        span, new, head = entry.value, change.new, self.head(entry, change, in_flow=True)
        before = self.text[entry.opened : span.start]
        if _same(change.old, new):
            return head + self.text[entry.opened : entry.end]
        if _can_keep(span, new) and span.entries:
            return head + before + self.collection(span, change.old, new)
        if self.formatter.is_json and not _line_before(self.text, entry.start).strip():
            return head + before + self.formatter.spread(new, self.indent_at(entry.start))
        space = " " if entry.key and not before and not self.formatter.is_json else ""
        return head + before + space + self.formatter.flow(new, span.style)


def _can_keep(span: Span, new: Json) -> bool:
    return (
        isinstance(new, dict)
        if span.kind == "mapping"
        else span.kind == "list" and isinstance(new, list)
    )


def _spaced(gap: str) -> str:
    """Add the space that a comment needs before it."""
    return f" {gap}" if gap.startswith("#") else gap
