"""Reads a filled-in review sheet. The whole file is read before its first answer is posted."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from lattice.contracts.journal import Journal
from lattice.contracts.mailbox import RequestRecord
from lattice.lir.errors import FileError, LatticeError, UsageError, suggest
from lattice.lir.values import Json, as_text
from lattice.runtime.people import mailbox
from lattice.runtime.people.answering import has_approved, take_answer
from lattice.runtime.people.assignees import Reviewer
from lattice.runtime.people.mailbox import AnswerRefused, InvalidAnswer
from lattice.runtime.people.questions import Request, with_input
from lattice.runtime.people.sheet_cells import (
    CANDIDATE,
    REQUEST_ID,
    require_match,
    shows,
)
from lattice.runtime.people.typed_answers import (
    ANSWER,
    Field,
    candidate_of,
    read_cells,
    whole_answer,
    word_of,
)
from lattice.runtime.reading.runs import Run
from lattice.tables import FilledSheet, InputFile, Style, is_blank, match_key

_ANSWERS_A_COMMIT = 500
_MEANT_AS_AN_ANSWER = re.compile(rf"\s*{ANSWER}(\s*\Z|[.\[]| \(\d+\))", re.IGNORECASE)
_key = lru_cache(maxsize=4096)(match_key)


@dataclass
class Review:
    """The outcome of taking a filled-in review sheet."""

    answered: int = 0
    unchanged: int = 0
    """Rows whose answer had been taken before."""
    still_open: int = 0
    """Rows left blank."""
    errors: list[LatticeError] = field(default_factory=list)
    """Each row that was refused, with its line as `where`, and each run that cannot go on."""
    run_ids: list[str] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)


class _Answer(NamedTuple):
    """One answer in a sheet, and where it stands."""

    where: str
    value: Json


def open_sheet(source: InputFile) -> FilledSheet:
    return source.form((REQUEST_ID, "node", "ask", CANDIDATE, ANSWER))


def post_answers(
    journal: Journal,
    form: FilledSheet,
    reviewer: Reviewer,
    require_valid: Callable[[RequestRecord, Json], None],
) -> Review:
    """Post a sheet's answers. No run is advanced, so each takes all of its in at once."""
    review, run_ids = Review(), dict[str, None]()
    answers = iter(_read(journal, form, review, reviewer).items())
    while chunk := list(islice(answers, _ANSWERS_A_COMMIT)):
        with journal.transaction(durable=True):
            for request_id, (where, value) in chunk:
                request = mailbox.find_request(journal, request_id)
                try:
                    if mailbox.was_answered_with(request, value) or has_approved(
                        request, reviewer.name, value
                    ):
                        review.unchanged += 1
                    else:
                        require_valid(request, value)
                        take_answer(journal, request_id, value, reviewer)
                        review.answered += 1
                    run_ids[request.run_id] = None
                except (AnswerRefused, UsageError) as error:
                    error.where = where
                    review.errors.append(error)
    review.run_ids = list(run_ids)
    return review


def has_new_answers(journal: Journal, form: FilledSheet) -> bool:
    def is_new(request_id: str, value: Json) -> bool:
        request = mailbox.find_request(journal, request_id)
        return mailbox.is_open(request) and all(each.value != value for each in request.approvals)

    answered = _read(journal, form, review := Review(), None)
    return bool(review.errors) or any(is_new(name, each.value) for name, each in answered.items())


def _read(
    journal: Journal, form: FilledSheet, review: Review, reviewer: Reviewer | None
) -> dict[str, _Answer]:
    """Return the valid answers by request. Two rows that disagree cancel each other."""
    answers: dict[str, _Answer] = {}
    disputed: set[str] = set()
    for where, row, damage in _rows(form):
        cells = {column: cell for column, cell in row.items() if not is_blank(cell)}
        try:
            if damage:
                raise InvalidAnswer(damage)
            if (request := _request_of(journal, cells)) is None:
                continue
            if reviewer and _has_answer(cells):
                reviewer.require_assigned(request)
            if mailbox.is_open(request) and _has_answer(cells):
                _require_match(journal, request, dict.fromkeys(form.columns) | row)
            if not (filled := _filled(request, cells)):
                review.still_open += mailbox.is_open(request)
                continue
            value = _answer(request, filled, form.style)
            first = answers.setdefault(request.request_id, _Answer(where, value))
            if first.value != value:
                disputed.add(request.request_id)
                raise InvalidAnswer(f"{first.where} answers it differently", "keep one of the rows")
        except (AnswerRefused, UsageError) as error:
            error.where = where
            review.errors.append(error)
    return {each: answer for each, answer in answers.items() if each not in disputed}


def _rows(form: FilledSheet) -> Iterator[tuple[str, dict[str, Json], str | None]]:
    """Yield each row's cells. A file that is no review sheet is refused whole."""
    columns: set[str] = set()
    for record in form:
        cells = record.content if isinstance(record.content, dict) else {}
        columns.update(map(_key, cells))
        yield record.where, cells, record.error
    columns.update(map(_key, form.columns))
    for name in (REQUEST_ID, ANSWER):
        if columns and not any(each.startswith(_key(name)) for each in columns):
            fix = "fill in a sheet from `lattice inbox --out`, and keep its header"
            raise FileError(f"it has no `{name}` column", where=form.name, fix=fix)


def _cell(cells: Mapping[str, Json], name: str) -> Json:
    return next((cell for column, cell in cells.items() if _key(column) == _key(name)), None)


def _has_answer(cells: Mapping[str, Json]) -> bool:
    return any(_key(column).startswith(ANSWER) for column in cells)


def _require_match(journal: Journal, record: RequestRecord, row: Mapping[str, Json]) -> None:
    cells = {_key(column): cell for column, cell in reversed(list(row.items()))}
    require_match(with_input(journal, record), cells)


def _request_of(journal: Journal, cells: Mapping[str, Json]) -> RequestRecord | None:
    """Return a row's request, or None if the row neither names nor answers one."""
    request_id = as_text(_cell(cells, REQUEST_ID) or "").strip().lower()
    if not _has_answer(cells):
        return journal.requests.get(request_id)
    if not request_id:
        raise UsageError(f"the row has an answer but no `{REQUEST_ID}`", code="unknown_request")
    return mailbox.find_question(journal, request_id)


def _filled(record: RequestRecord, cells: Mapping[str, Json]) -> list[tuple[Field, Json]]:
    request = Request.of(record)
    fields = {each.column: each for each in whole_answer(request).walk(candidate_of(request))}
    filled = []
    for column, cell in cells.items():
        if not _key(column).startswith(ANSWER):
            continue
        alike = [column] if column in fields else [f for f in fields if _key(f) == _key(column)]
        if len(alike) == 1:
            filled.append((fields[alike[0]], cell))
        elif alike or _MEANT_AS_AN_ANSWER.match(column):
            problem = f"`{column}` is not a part of this row's question"
            raise InvalidAnswer(problem, suggest(column, fields))
    replaces_all = any(not each.path and not word_of(cell) for each, cell in filled)
    is_edited = (seen := _cell(cells, CANDIDATE)) is not None and not shows(
        request, CANDIDATE, seen
    )
    if is_edited and not replaces_all and mailbox.is_open(record):
        fix = f"put the `{CANDIDATE}` back as it was, and write corrections under `{ANSWER}`"
        raise InvalidAnswer(f"the `{CANDIDATE}` cell has been edited", fix)
    return filled


def _answer(request: RequestRecord, filled: list[tuple[Field, Json]], style: Style) -> Json:
    try:
        return mailbox.validate_answer(request, read_cells(Request.of(request), filled, style))
    except InvalidAnswer:
        mailbox.require_open(request)  # That it is too late matters more.
        raise
