"""The route that takes a person's answer, and says who was first if it comes too late."""

from dataclasses import replace
from typing import Annotated, Self, get_args

from fastapi import APIRouter, BackgroundTasks
from pydantic import Field, model_validator

from lattice.contracts.mailbox import RequestRecord
from lattice.lir.values import Json
from lattice.runtime.people import mailbox
from lattice.runtime.people.answering import has_approved
from lattice.runtime.people.assignees import Reviewer
from lattice.runtime.people.mailbox import AnswerRefused, InvalidAnswer, Standing
from lattice.runtime.people.plain_words import plain_problem, plain_violations
from lattice.runtime.people.questions import Request
from lattice.server.api.access import Identity, Role
from lattice.server.api.errors import Refusal
from lattice.server.api.exact_numbers import ExactRoute
from lattice.server.api.questions import find_question, problem_with, readable_people, version_of
from lattice.server.api.shapes import Body, View
from lattice.server.api.state import Caller, Server, ServerState
from lattice.service.unsure import is_row_question

router = APIRouter(tags=["inbox"], route_class=ExactRoute)

_TOO_LATE: dict[Standing, str] = {
    "timed_out": "the time for this request has run out",
    "withdrawn": "this request is no longer needed",
}


class Answer(Body):
    """Either a `value`, or `accept: true`."""

    value: Json = None
    accept: bool = False
    """Take the candidate exactly as it stands."""
    by: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """With a shared token, a label for the record; by default, its role. Otherwise ignored."""
    key: Annotated[str, Field(pattern=r"^[!-~]{1,100}$")] | None = None
    """Any text of your own that is new for each answer, and the same when you send it again."""
    version: Annotated[str, Field(max_length=100)] | None = None
    """That of the question as you saw it. If it has changed since, the answer is refused."""

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.accept == ("value" in self.model_fields_set):
            raise ValueError("give either `value` or `accept: true`")
        return self


class Receipt(View):
    """The record that an answer was taken."""

    request_id: str
    answered_by: str | None
    answered_at: float | None
    standing: Standing
    """Still `open` after a yes that waits for another person's."""
    is_repeat: bool
    """This answer had been taken already, so nothing changed."""


@router.post("/inbox/{request_id}/answer")
async def answer_question(
    server: Server, caller: Caller, request_id: str, answer: Answer, later: BackgroundTasks
) -> Receipt:
    """Answer a question. The answer is on disk before the reply, and its run goes on afterwards.

    Your own answer may be sent again, as after a lost reply, under the same `key` or name.
    """
    service, reviewer = server.service, _signer(server, caller, answer.by)
    record = find_question(service, caller, request_id)
    if not reviewer.may_answer(record):
        problem = f"only {record.assignee} can answer this question, with a token of their own"
        raise Refusal(403, "not_assignee", problem, fix="ask them, or have it reassigned")
    if mailbox.is_open(record) and answer.version not in (None, version_of(record)):
        raise Refusal(409, "changed", "this request has changed since it was shown")
    request = Request.of(record)
    if answer.accept and not request.has_candidate:
        raise Refusal(422, InvalidAnswer.code, "there is no suggested answer to accept")
    value = request.candidate if answer.accept else answer.value
    is_repeat = False
    try:
        if is_row_question(request_id):
            service.unsure.post(replace(record, answer_key=answer.key), value, reviewer.name)
        else:
            service.inbox.post(record, value, reviewer, answer.key)
    except InvalidAnswer as error:
        problem = plain_problem(error.problem, error.details, request.schema)
        violations = plain_violations(error.violations, request.schema)
        raise Refusal(422, error.code, problem, violations=violations) from None
    except AnswerRefused as error:
        record = find_question(service, caller, request_id)
        is_theirs = caller.person or answer.by or (answer.key and answer.key == record.answer_key)
        if not (is_repeat := bool(is_theirs) and _gave(record, reviewer.name, value)):
            raise Refusal(409, error.code, _why_too_late(record) or error.message) from None
    record = find_question(service, caller, request_id)
    if record.state != "open":
        later.add_task(_resume, server, record)
    return Receipt(
        request_id=request_id,
        answered_by=record.answered_by,
        answered_at=record.answered_at,
        standing=mailbox.standing(record),
        is_repeat=is_repeat,
    )


def _signer(server: ServerState, caller: Identity, label: str | None) -> Reviewer:
    """Return whom to record an answer under. A shared token cannot pass for a named person."""
    if caller.person:
        return caller.reviewer
    if label and label.strip().casefold() in map(
        str.casefold, readable_people(server.service).groups
    ):
        label = f"{label} (with the {caller.role} token)"
    return Reviewer(label or caller.role)


def _why_too_late(record: RequestRecord) -> str | None:
    if (standing := mailbox.standing(record)) != "answered":
        return _TOO_LATE.get(standing)
    first = record.answered_by
    first = "someone who gave no name" if first in (None, *get_args(Role)) else first
    return f"this request has already been answered, by {first}"


def _gave(record: RequestRecord, by: str | None, value: Json) -> bool:
    """Tell whether this answer, or this approval, was taken under this name."""
    if problem_with(record, value):
        return False
    value = mailbox.validate_answer(record, value)
    is_the_answer = record.answered_by == by and mailbox.was_answered_with(record, value)
    return is_the_answer or has_approved(record, by, value)


async def _resume(server: ServerState, record: RequestRecord) -> None:
    """Resume after the reply, as a long run is slow to load. It is async to stay on the loop."""
    if is_row_question(record.request_id):
        server.background.continue_row(record.request_id)
    else:
        server.background.resume_now(record.run_id)
