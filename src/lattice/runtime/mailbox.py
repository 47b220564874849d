"""Requests to people, and the rule that each takes one valid answer."""

import time
from dataclasses import dataclass

from lattice.contracts.codec import result_json
from lattice.contracts.effects import Address, Failure, Returned
from lattice.contracts.journal import Journal, RequestRecord
from lattice.lir.errors import LatticeError, UsageError
from lattice.lir.expressions import Expression
from lattice.lir.expressions.evaluator import Unset
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.expressions.terms import CANDIDATE, Read
from lattice.lir.schema import Schema, Validator, summarise
from lattice.lir.values import Json, digest

TIME_OUT = Failure("timeout", "nobody answered in time")


class AnswerRefused(LatticeError):
    """The answer was not taken: it is invalid (and the request stays open), or it is too late."""


@dataclass(frozen=True)
class Request:
    """A question that waits for a person."""

    request_id: str
    run_id: str
    workflow: str
    node: str
    ask: str
    schema: Schema
    context: dict[str, Json]
    """`permits` for an approval; `input`, `candidate` and `reason` for a correction."""
    opened_at: float
    deadline: float | None

    @classmethod
    def of(cls, record: RequestRecord) -> "Request":
        ask, schema, context = (record.asked[name] for name in ("ask", "schema", "context"))
        place = (record.request_id, record.run_id, record.workflow, record.step)
        return cls(*place, ask, schema, context, record.opened_at, record.deadline)


def request_id_of(run_id: str, address: Address) -> str:
    return "ask_" + digest([run_id, *address])[:16]


def open_questions(journal: Journal, workflow: str | None = None) -> list[Request]:
    now = time.time()
    return [
        Request.of(record)
        for record in journal.requests.open(workflow)
        if record.asked["type"] == "question" and not _is_overdue(record, now)
    ]


def find_request(journal: Journal, request_id: str) -> RequestRecord:
    if record := journal.requests.get(request_id):
        return record
    fix = "`lattice inbox` lists the open ones"
    raise UsageError(f"there is no request `{request_id}`", fix=fix, code="unknown_request")


def post(
    journal: Journal, request: RequestRecord, answer: Returned | Failure, by: str | None
) -> None:
    """Durably put an answer in the request's mailbox. Its run takes it in when next advanced."""
    now = time.time()
    if request.state == "open" and _is_overdue(request, now):
        time_out(journal, request)
    elif request.state == "open":
        if isinstance(answer, Returned) and (problem := _problem_with(answer.value, request)):
            raise AnswerRefused(
                f"the answer is not valid: {problem}",
                where=request.request_id,
                fix="the request is still open; answer it again",
                code="invalid_answer",
            )
        with journal.transaction(durable=True):
            if journal.requests.answer(request.request_id, _stored(answer), by, now):
                return
    raise _too_late(find_request(journal, request.request_id))


def time_out(journal: Journal, request: RequestRecord) -> None:
    journal.requests.answer(request.request_id, _stored(TIME_OUT), None, time.time())


def _stored(answer: Returned | Failure) -> dict[str, Json]:
    return result_json(answer) or {}


def _is_overdue(request: RequestRecord, now: float) -> bool:
    return request.deadline is not None and request.deadline <= now


def _too_late(request: RequestRecord) -> AnswerRefused:
    if request.answered_at is None:
        problem = "the request was closed, since its run no longer needs it"
    elif request.answer == _stored(TIME_OUT):
        problem = "the request has timed out"
    else:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(request.answered_at))
        who = f" by {request.answered_by}" if request.answered_by else ""
        problem = f"the request was already answered{who} at {when}"
    fix = f"`lattice show {request.run_id}` tells what became of it"
    return AnswerRefused(problem, where=request.request_id, fix=fix, code="already_closed")


class _NoState:
    def read(self, term: Read) -> Json:
        raise Unset("a request's checks read only the answer")


def _problem_with(answer: Json, request: RequestRecord) -> str:
    if violations := Validator(request.asked["schema"]).violations(answer):
        return summarise(violations)
    problems = []
    for check in map(Expression.model_validate, request.asked["checks"]):
        try:
            if check.evaluate(_NoState(), {CANDIDATE: answer}) is not True:
                problems.append(f"`{check.text}` does not hold")
        except EvaluationError as error:
            problems.append(f"`{check.text}`: {error.message}")
    return "; ".join(problems)
