"""Computes what each repair changed, by rebuilding the draft from the repaired fields."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from lattice.interpreter.llm import parsing, repair
from lattice.lir.values import Json, Path
from lattice.runtime.reading.attempts import Complaint, ModelMove, Move, RejectionMove, RepairMove

_WORD_OR_GAP = re.compile(r"\s+|\S+")
_PATH_PART = re.compile(r"\[(\d+)\]|([^.\[]+)")
_PACKET_OPENING = "\n\nAn earlier answer was rejected:"
_MOST_COMPARED = 600
"""Matching is quadratic or worse. Past this many words or lines, the middle is shown replaced."""


@dataclass(frozen=True)
class Change:
    """A stretch of an answer that a repair kept, removed or added."""

    kind: Literal["same", "removed", "added"]
    text: str


def repair_diffs(moves: Sequence[Move]) -> dict[int, list[Change]]:
    """Return what each answered repair changed, by its place among the moves."""
    diffs: dict[int, list[Change]] = {}
    drafts: list[tuple[ModelMove, Json]] = []
    complaints: list[Complaint] = []
    fields: list[str] = []
    for place, move in enumerate(moves):
        if isinstance(move, RejectionMove):
            complaints = move.complaints
        elif isinstance(move, RepairMove):
            fields = move.fields
        elif isinstance(move, ModelMove) and move.purpose != "confidence":
            if move.reply is None:
                continue
            draft = _draft(move.reply, is_json=move.reply_schema is not None)
            if move.purpose == "repair" and drafts:
                before = _draft_repaired_by(move, drafts)
                if fields and isinstance(before, dict) and isinstance(draft, dict):
                    paths = [_path(each.field) for each in complaints if each.field]
                    paths += [(name,) for name in fields if all(p[0] != name for p in paths)]
                    draft = repair.patched(before, draft, paths, move.reply_schema or {})
                diffs[place] = list(_changes(before, draft))
                if isinstance(before, dict) and not isinstance(draft, dict):
                    continue  # A reply that could not be read leaves the draft as it was.
            drafts.append((move, draft))
    return diffs


def _draft(reply: str, *, is_json: bool) -> Json:
    try:
        return parsing.read_json(reply, []) if is_json else reply
    except parsing.Unreadable:
        return reply


def _draft_repaired_by(move: ModelMove, drafts: list[tuple[ModelMove, Json]]) -> Json:
    """Find the draft of the same part of a split input: its prompt begins alike."""

    def shared(earlier: ModelMove) -> int:
        asked = earlier.messages[-1].content.partition(_PACKET_OPENING)[0]
        return _shared_start(asked, move.messages[-1].content)

    own = [each for each in drafts if each[0].rung == move.rung] or drafts
    return max(reversed(own), key=lambda each: shared(each[0]))[1]


def _path(text: str) -> Path:
    return tuple(name or int(index) for index, name in _PATH_PART.findall(text)) or (text,)


def _changes(before: Json, after: Json) -> Iterator[Change]:
    """Compare two drafts: prose by words, and anything else by lines."""
    if isinstance(before, str) and isinstance(after, str):
        old, new = _WORD_OR_GAP.findall(before), _WORD_OR_GAP.findall(after)
    else:
        old, new = _lines(before), _lines(after)
    start = _shared_start(old, new)
    end = _shared_start(old[start:][::-1], new[start:][::-1])
    head, tail = old[:start], old[len(old) - end :]
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    edits: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(old), 0, len(new))]
    if max(len(old), len(new)) <= _MOST_COMPARED:
        edits = SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
    changes = [Change("same", "".join(head))]
    for edit, old_start, old_end, new_start, new_end in edits:
        was = "".join(old[old_start:old_end])
        if edit == "equal":
            changes.append(Change("same", was))
        else:
            changes += [Change("removed", was), Change("added", "".join(new[new_start:new_end]))]
    return (each for each in (*changes, Change("same", "".join(tail))) if each.text)


def _shared_start(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _lines(draft: Json) -> list[str]:
    text = draft if isinstance(draft, str) else json.dumps(draft, indent=2, ensure_ascii=False)
    return [f"{line}\n" for line in text.split("\n")]
