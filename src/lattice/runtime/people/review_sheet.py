"""Writes the inbox as a review sheet, and words a request for the person who reads it."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from lattice.contracts.journal import Journal
from lattice.lir.schema import without_null
from lattice.runtime.people.assignees import Reviewer
from lattice.runtime.people.overwriting import refuse_to_overwrite
from lattice.runtime.people.questions import Request, open_questions
from lattice.runtime.people.sheet_cells import CANDIDATE, REQUEST_ID, shown
from lattice.runtime.people.typed_answers import (
    ANSWER,
    EMPTY,
    OK,
    Field,
    as_typed,
    candidate_of,
    is_approval,
    offers_ok,
    whole_answer,
)
from lattice.tables import Blank, ResultWriter

_BEFORE_ANSWERS = (
    REQUEST_ID,
    "node",
    "ask",
    "is_trial",
    "permits",
    "input",
    "options",
    CANDIDATE,
    "field_confidences",
    "reason",
)
_AFTER_ANSWERS = ("help", "deadline", "workflow", "run_id")
_ONLY_IF_USED = frozenset({"is_trial", "permits", "options", "field_confidences", "deadline"})
_YES_OR_NO = ("yes", "no")
_LABELS_LISTED = 30


def write_sheet(journal: Journal, path: Path, workflow: str | None, reviewer: Reviewer) -> int:
    """Write a reviewer's open questions as a sheet, and return how many there are."""
    used, answers = set[str](), {ANSWER: None}
    for request in open_questions(journal, reviewer, workflow):
        used.update(name for name in _ONLY_IF_USED if getattr(request, name))
        answers |= dict.fromkeys(field.column for field in _asked_for(request))
    columns = [*_BEFORE_ANSWERS, *answers, *_AFTER_ANSWERS]
    columns = [name for name in columns if name in used or name not in _ONLY_IF_USED]
    is_json, count = path.suffix.lower().startswith(".json"), 0
    with ResultWriter(path, columns, partial(refuse_to_overwrite, journal, path)) as writer:
        for request in open_questions(journal, reviewer, workflow):
            cells = vars(request) | {CANDIDATE: candidate_of(request)}
            cells |= {} if is_json else shown(request)
            cells |= {field.column: _blank(request, field) for field in _asked_for(request)}
            cells["help"] = help_for(request)
            writer.write([cells.get(name) for name in columns])
            count += 1
    return count


def help_for(request: Request) -> str:
    """Say what may be written as an answer, with a line for each field."""
    whole = whole_answer(request)
    if is_approval(request):
        return "yes or no"
    lines = [f"{OK} accepts the candidate"] if offers_ok(request, whole) else []
    for field in _asked_for(request):
        if not field.inner:
            name = field.column.removeprefix(ANSWER).removeprefix(".")
            lines.append(f"{name}: {_wanted(field)}" if name else _wanted(field))
    return "\n".join(lines)


def _asked_for(request: Request) -> Iterable[Field]:
    """List the places to fill in: the whole answer, and each innermost field."""
    return (each for each in whole_answer(request).walk() if not (each.path and each.inner))


def _blank(request: Request, field: Field) -> Blank:
    choices = [OK] if offers_ok(request, field) else []
    if field.types - {"null"} == {"boolean"} or (not field.path and is_approval(request)):
        choices += _YES_OR_NO
    choices += map(as_typed, field.labels)
    if field.labels and field.types & {"null", "array"}:
        choices.append(EMPTY)
    # The spreadsheet knows best how its user writes numbers and dates.
    is_figure = "integer" in field.types and "string" not in field.types
    is_date = without_null(field.schema).get("format") == "date"
    return Blank(tuple(choices), is_text=not (is_figure or is_date))


def _wanted(field: Field) -> str:
    schema, types = without_null(field.schema), field.types - {"null"}
    if field.labels:
        labels = [as_typed(each) for each in field.labels[:_LABELS_LISTED]]
        more = len(field.labels) - len(labels)
        listed = ", ".join([*labels, f"and {more} more"] if more else labels)
        wanted = f"any of {listed}, with ; between" if types == {"array"} else f"one of {listed}"
    elif types == {"array"}:
        is_flat = not Field((), schema.get("items", True)).inner
        wanted = "a list, with ; between items" if is_flat else "a list, as JSON"
    elif "string" in types:
        wanted = "a date, such as 2025-03-31" if schema.get("format") == "date" else "text"
    elif "integer" in types:
        wanted = "a number" if "number" in types else "a whole number"
    else:
        wanted = "yes or no" if types == {"boolean"} else "JSON"
    may_be_empty = not field.is_required or field.types & {"null", "array"}
    return f"{wanted}, or {EMPTY}" if may_be_empty else wanted
