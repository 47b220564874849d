"""The mailbox: posts answers to requests, and sees that each takes one valid answer."""

import time
from collections.abc import Sequence
from typing import Literal, TypeAlias

from lattice.contracts.codec import request_from, result_from, result_json
from lattice.contracts.effects import (
    Address,
    AskPerson,
    AwaitTime,
    Correction,
    Failure,
    Returned,
    Suspension,
    Wait,
)
from lattice.contracts.journal import Journal
from lattice.contracts.mailbox import RequestRecord
from lattice.lir.advice import by_command
from lattice.lir.errors import LatticeError, UsageError, suggest
from lattice.lir.expressions import Expression, broken_checks
from lattice.lir.expressions.evaluator import Unset
from lattice.lir.expressions.terms import Read
from lattice.lir.schema import Validator, Violation, details_of, summarise, types_of
from lattice.lir.values import Json, as_text, digest, preview
from lattice.runtime.wording import clock_time

Standing: TypeAlias = Literal["open", "answered", "timed_out", "withdrawn"]

TIME_OUT = Failure("timeout", "nobody answered in time")

_ID_START = "ask_"
_FEWEST_DIGITS = 4
"""With fewer, a command that is run twice would often answer a second request."""


class AnswerRefused(LatticeError):
    """The answer was not taken: it is invalid (and the request stays open), or it is too late."""


class InvalidAnswer(AnswerRefused):
    """The answer breaks the question's schema or checks."""

    code = "invalid_answer"

    def __init__(
        self,
        problem: str,
        fix: str = "",
        violations: Sequence[Violation] = (),
        details: dict[str, Json] | None = None,
    ) -> None:
        message = f"the answer is not valid, so its request stays open: {problem}"
        super().__init__(message, fix=fix, details=details)
        self.problem = problem
        self.violations = violations


def asked_in(record: RequestRecord) -> Suspension:
    """Decode what a stored request asks."""
    asked: Suspension = request_from(record.asked)
    return asked


def is_question(record: RequestRecord) -> bool:
    """Tell a workflow's question from a call in doubt."""
    return isinstance(asked_in(record), AskPerson)


def question_in(record: RequestRecord) -> AskPerson:
    """Decode a stored request that is known to be a question."""
    question = asked_in(record)
    assert isinstance(question, AskPerson)
    return question


def request_id_of(run_id: str, address: Address) -> str:
    return _ID_START + digest([run_id, *address])[:16]


def is_open_question(request: RequestRecord) -> bool:
    return is_question(request) and is_open(request)


def find_request(journal: Journal, request_id: str) -> RequestRecord:
    if (record := journal.requests.get(request_id)) and not isinstance(asked_in(record), Wait):
        return record
    fix = by_command(
        "`lattice inbox` lists the open ones, in the project's folder or with --config"
    )
    problem = f"there is no request {preview(request_id)}"
    raise UsageError(problem, fix=fix, code="unknown_request")


def find_question(journal: Journal, request_id: str) -> RequestRecord:
    record = find_request(journal, request_id)
    if not is_question(record):
        fix = by_command(
            f"say what became of it with `lattice resolve {record.run_id}`", "resolve it"
        )
        raise UsageError(f"{request_id} is a call in doubt", fix=fix, code="unknown_request")
    return record


def whole_id(journal: Journal, start: str) -> str:
    """Complete the start of an open request's id. Text that starts none is returned as it is."""
    digits = start.removeprefix(_ID_START)
    if len(digits) < _FEWEST_DIGITS or journal.requests.get(start):
        return start
    found = map(journal.requests.get, journal.requests.starting_with(_ID_START + digits))
    matches = [each.request_id for each in found if each and each.state == "open"]
    if len(matches) > 1:
        problem = f"several requests begin with `{start}`"
        raise UsageError(problem, fix="give more of the id", code="unknown_request")
    return matches[0] if matches else start


def post(
    journal: Journal, request: RequestRecord, answer: Returned | Failure, by: str | None
) -> None:
    """Durably put an answer in the request's mailbox. Its run takes it in when next advanced."""
    require_open(request)
    if isinstance(answer, Returned):
        answer = Returned(validate_answer(request, answer.value))
    with journal.transaction(durable=True):
        if not journal.requests.answer(request.request_id, _stored(answer), by, time.time()):
            require_open(find_request(journal, request.request_id))


def time_out(journal: Journal, request: RequestRecord) -> None:
    journal.requests.answer(request.request_id, _stored(TIME_OUT), None, time.time())


def is_open(request: RequestRecord) -> bool:
    return request.state == "open" and not _is_overdue(request)


def standing(request: RequestRecord) -> Standing:
    if is_open(request):
        return "open"
    if request.state == "open" or request.answer == _stored(TIME_OUT):
        return "timed_out"
    return "withdrawn" if request.answer is None else "answered"


def require_open(request: RequestRecord) -> None:
    if (stands := standing(request)) == "open":
        return
    if stands == "timed_out":
        problem = f"the request timed out at {clock_time(request.deadline or 0)}"
    elif request.answer is None:
        problem = "the request was closed, since its run no longer needs it"
    else:
        who = f" by {request.answered_by}" if request.answered_by else ""
        problem = f"the request was already answered{who} at {clock_time(request.answered_at or 0)}"
        if isinstance(answer := result_from(request.answer), Returned):
            problem += f", with {preview(answer.value, 200)}"
    fix = by_command(f"`lattice show {request.run_id}` tells what became of it")
    raise AnswerRefused(problem, where=request.request_id, fix=fix, code="already_closed")


def was_answered_with(request: RequestRecord, value: Json) -> bool:
    return request.answer == _stored(Returned(value))


def validate_answer(request: RequestRecord, answer: Json) -> Json:
    """Validate an answer as a model's would be, and return it as its run will get it."""
    asked = asked_in(request)
    assert not isinstance(asked, AwaitTime)
    correction = asked.context.correction if isinstance(asked, AskPerson) else None
    options, is_none = (
        offered_options(correction),
        answer is None and "null" in types_of(asked.schema),
    )
    if correction and options is not None and not is_none:
        answer = _chosen(answer, options, correction.id_field)
    if violations := Validator(asked.schema).violations(answer):
        raise InvalidAnswer(
            summarise(violations), violations=violations, details=details_of(violations)
        )
    limit = correction and correction.max_words
    if limit and isinstance(answer, str) and (words := len(answer.split())) > limit:
        raise InvalidAnswer(f"it has {words} words, and the limit is {limit}")
    checks = map(Expression.model_validate, asked.checks)
    if broken := [problem for _, problem in broken_checks(checks, answer, _NoState())]:
        raise InvalidAnswer("; ".join(map(str, broken)), details=details_of(broken))
    return answer


def _stored(answer: Returned | Failure) -> dict[str, Json]:
    return result_json(answer) or {}


def _is_overdue(request: RequestRecord) -> bool:
    return request.deadline is not None and request.deadline <= time.time()


def offered_options(correction: Correction | None) -> dict[str, Json] | None:
    """Return what a corrected LLM_CHOOSE was offered, by id."""
    if correction is None or correction.options is None:
        return None
    return {as_text(item[correction.id_field]): item for item in correction.options}


def _chosen(answer: Json, options: dict[str, Json], id_field: str) -> Json:
    """Return the option that an answer names by its id, or gives whole and unedited."""
    name = as_text(answer.get(id_field) if isinstance(answer, dict) else answer)
    if name not in options:
        problem = f"{preview(answer)} is not one of the options offered"
        raise InvalidAnswer(problem, suggest(name[:200], options))
    if isinstance(answer, dict) and options[name] | answer != options[name]:
        raise InvalidAnswer(f"it differs from the option `{name}`", "give the option's id alone")
    return options[name]


class _NoState:
    """A state with nothing to read, for checks whose reads have been replaced by values."""

    def read(self, term: Read) -> Json:
        raise Unset("a request's checks read only the answer")
