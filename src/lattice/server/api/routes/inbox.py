"""Routes for people's questions. A reviewer's token opens only these, so they reveal no run."""

import asyncio
from itertools import islice
from typing import Annotated, Literal, Self

from fastapi import APIRouter, BackgroundTasks, Query
from pydantic import Field, model_validator

from lattice.contracts.mailbox import RequestRecord
from lattice.lir.nodes import Classify, Node
from lattice.lir.values import Json, digest
from lattice.runtime.people import evidence, mailbox
from lattice.runtime.people.evidence import Evidence, Fact, facts_of
from lattice.runtime.people.mailbox import AnswerRefused, InvalidAnswer, Request, Standing
from lattice.runtime.people.plain_words import plain_ask, plain_problem, plain_reason
from lattice.runtime.people.typed_answers import candidate_of, is_approval
from lattice.server.api.access import require_right
from lattice.server.api.errors import Refusal
from lattice.server.api.questions import find_question, with_context
from lattice.server.api.shapes import Body, Cursor, Limit, Page, View
from lattice.server.api.state import Caller, Server, ServerState
from lattice.service.unsure import is_row_question

router = APIRouter(tags=["inbox"])

_ASK_CHARS = 200
_TOO_LATE: dict[Standing, str] = {
    "answered": "this request has already been answered",
    "timed_out": "the time for this request has run out",
    "withdrawn": "this request is no longer needed",
}


class InboxCount(View):
    count: int
    workflows: dict[str, int]


class _Asked(View):
    request_id: str
    workflow: str
    ask: str
    """In a list, its first 200 characters."""
    opened_at: float
    deadline: float | None


class QuestionSummary(_Asked):
    about: str
    """The start of a correction's input, or of a body's item. Otherwise empty."""


class PermittedCall(View):
    tool: str
    args: dict[str, Json]
    facts: list[Fact]


class Option(View):
    id: str
    facts: list[Fact]


class Question(_Asked):
    """A question for a person, with all that is needed to answer it."""

    kind: Literal["approval", "choice", "form"]
    """An approval takes `{approved}`, and a choice an option's id, or null if `allows_none`."""
    answer_schema: dict[str, Json]
    max_words: int | None
    why: str
    why_detail: str | None
    evidence: Evidence
    permits: list[PermittedCall]
    """The calls that `approved: true` allows."""
    options: list[Option]
    label_descriptions: dict[str, str]
    """What the workflow says of each label, in a correction of LLM_CLASSIFY."""
    allows_none: bool
    has_candidate: bool
    candidate: Json
    """In a choice, an option's id."""
    candidate_facts: list[Fact]
    field_confidences: dict[str, float]
    """For an extraction: the chance that each field of the candidate is right."""
    unsure_fields: list[str]
    """Those that need a look, least sure first."""
    candidate_problem: str | None
    """Why the candidate cannot be accepted as it is."""
    draft_key: str
    """Stays the same if a correction is asked for again, so that what was typed can be kept."""
    standing: Standing
    answered_by: str | None
    answered_at: float | None
    answer_facts: list[Fact]
    run_id: str | None
    step: str | None
    """Both are null for a reviewer."""


class Answer(Body):
    """Either a `value`, or `accept: true`."""

    value: Json = None
    accept: bool = False
    """Take the candidate exactly as it stands."""
    by: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    """A label for the record, not authentication. By default, the token's role."""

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


@router.get("/inbox")
async def list_questions(
    server: Server,
    role: Caller,
    workflow: Annotated[str | None, Query(max_length=1000)] = None,
    batch: Annotated[str | None, Query(description="List its unsure rows instead.")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Page[QuestionSummary]:
    """List the open questions, oldest first. A request's id is a cursor for those after it."""
    service = server.service
    if batch is None:
        records = service.inbox.records(workflow, after=cursor)
    else:
        require_right(role, "/api/batches")
        records = service.unsure.records(service.batches.get(batch).batch_id, cursor)
    found = list(islice(records, limit + 1))
    items = [
        QuestionSummary(
            request_id=each.request_id,
            workflow=each.workflow,
            ask=plain_ask(Request.of(each))[:_ASK_CHARS],
            about=evidence.summary_of(mailbox.question_in(each).context.input, _ASK_CHARS),
            opened_at=each.opened_at,
            deadline=each.deadline,
        )
        for each in found[:limit]
    ]
    return Page(items=items, next=items[-1].request_id if len(found) > limit else None)


@router.get("/inbox/count")
async def count_questions(server: Server) -> InboxCount:
    counts = server.service.inbox.counts()
    return InboxCount(count=sum(counts.values()), workflows=counts)


@router.get("/inbox/{request_id}")
async def get_question(server: Server, role: Caller, request_id: str) -> Question:
    """Get all that is needed to answer a question or, once it is closed, who answered what."""
    record = find_question(server.service, role, request_id)
    request, corrected = with_context(server.service, record)
    question = await asyncio.to_thread(_question, record, request, corrected)
    if role == "admin":
        question.run_id, question.step = record.run_id, record.step
    return question


@router.post("/inbox/{request_id}/answer")
async def answer_question(
    server: Server, role: Caller, request_id: str, answer: Answer, later: BackgroundTasks
) -> Receipt:
    """Answer a question. The answer is on disk before the reply, and its run goes on afterwards.

    The same answer under the same name may be sent again, as after a lost reply.
    """
    service, by = server.service, answer.by or role
    record = find_question(service, role, request_id)
    request = Request.of(record)
    if answer.accept and not request.has_candidate:
        raise Refusal(422, InvalidAnswer.code, "there is no suggested answer to accept")
    value = request.candidate if answer.accept else answer.value
    try:
        (service.unsure if is_row_question(request_id) else service.inbox).post(record, value, by)
    except InvalidAnswer as error:
        problem = plain_problem(error.problem, error.details)
        raise Refusal(422, error.code, problem, violations=error.violations) from None
    except AnswerRefused as error:
        record = find_question(service, role, request_id)
        if not _is_repeated(record, value, by):
            raise Refusal(409, error.code, _TOO_LATE[mailbox.standing(record)]) from None
    later.add_task(_resume, server, record)
    return Receipt.model_validate(find_question(service, role, request_id))


def _question(record: RequestRecord, request: Request, corrected: Node | None) -> Question:
    context = mailbox.question_in(record).context
    why, why_detail = plain_reason(context)
    standing, options = mailbox.standing(record), request.options
    answer = record.answer if standing == "answered" else None
    labels = corrected.labels if isinstance(corrected, Classify) else ()
    return Question(
        request_id=request.request_id,
        workflow=request.workflow,
        ask=plain_ask(request),
        opened_at=request.opened_at,
        deadline=request.deadline,
        kind="choice" if options is not None else "approval" if is_approval(request) else "form",
        answer_schema=request.schema,
        max_words=context.correction.max_words if context.correction else None,
        field_confidences=request.field_confidences or {},
        unsure_fields=request.unsure_fields,
        why=why,
        why_detail=why_detail,
        evidence=evidence.evidence_for(request, corrected),
        permits=[
            PermittedCall(**each, facts=facts_of(each["args"]) if each["args"] else [])
            for each in request.permits
        ],
        options=[Option(id=name, facts=facts_of(item)) for name, item in (options or {}).items()],
        label_descriptions={each.name: each.description for each in labels if each.description},
        allows_none=options is not None and not _problem_with(record, None),
        has_candidate=request.has_candidate,
        candidate=candidate_of(request),
        candidate_facts=facts_of(request.candidate) if request.has_candidate else [],
        candidate_problem=_problem_with(record, request.candidate)
        if request.has_candidate
        else None,
        draft_key=digest([request.workflow, request.step, request.schema, request.input])
        if request.corrects
        else request.request_id,
        standing=standing,
        answered_by=record.answered_by if answer else None,
        answered_at=record.answered_at if answer else None,
        answer_facts=facts_of(answer.get("value")) if answer else [],
        run_id=None,
        step=None,
    )


def _problem_with(record: RequestRecord, value: Json) -> str | None:
    try:
        mailbox.validate_answer(record, value)
    except InvalidAnswer as error:
        return plain_problem(error.problem, error.details)
    return None


def _is_repeated(record: RequestRecord, value: Json, by: str) -> bool:
    if record.answered_by != by or _problem_with(record, value):
        return False
    return mailbox.was_answered_with(record, mailbox.validate_answer(record, value))


async def _resume(server: ServerState, record: RequestRecord) -> None:
    """Resume after the reply, as a long run is slow to load. It is async to stay on the loop."""
    if is_row_question(record.request_id):
        server.background.continue_row(record.request_id)
    else:
        server.background.resume_now(record.run_id)
