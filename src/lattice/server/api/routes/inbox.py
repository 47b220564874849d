"""Routes that show people's questions. A reviewer's token opens them, so they reveal no run."""

import asyncio
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query

from lattice.contracts.mailbox import RequestRecord
from lattice.lir.nodes import Classify, Node
from lattice.lir.values import Json, digest
from lattice.runtime.people import evidence, mailbox
from lattice.runtime.people.evidence import Evidence, Fact, facts_of
from lattice.runtime.people.mailbox import Standing
from lattice.runtime.people.plain_words import plain_ask, plain_reason
from lattice.runtime.people.questions import Request
from lattice.runtime.people.typed_answers import candidate_of, is_approval
from lattice.server.api.access import Identity, require_right
from lattice.server.api.exact_numbers import ExactRoute
from lattice.server.api.questions import (
    find_question,
    is_trial,
    problem_with,
    readable_people,
    version_of,
    with_context,
)
from lattice.server.api.shapes import Cursor, Limit, Page, View
from lattice.server.api.state import Caller, Server, ServerState

router = APIRouter(tags=["inbox"], route_class=ExactRoute)

_ASK_CHARS = 200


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
    assignee: str | None
    """The person or group that alone may answer."""
    approved_by: list[str]
    """Those who have said yes, where it needs several. The last of them is `answered_by`."""
    is_trial: bool
    """Its run is a fork with effects off, so no answer pays or changes anything."""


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

    version: str
    """Send it with the answer, which is then refused if the question has changed."""
    instruction: str | None
    """What the corrected node was told to do, unless `ask` says just that."""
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
    approvals: int
    """How many different people must say yes."""
    approved_facts: list[Fact]
    """What the first of several gave with their yes. Later ones must match all but its comment."""
    may_answer: bool
    """False for the admin, on an assigned question."""
    answered_by: str | None
    answered_at: float | None
    answer_facts: list[Fact]
    run_id: str | None
    step: str | None
    """Both are null for a reviewer."""


@router.get("/inbox")
async def list_questions(
    server: Server,
    caller: Caller,
    workflow: Annotated[str | None, Query(max_length=1000)] = None,
    batch: Annotated[str | None, Query(description="List its unsure rows instead.")] = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Page[QuestionSummary]:
    """List the caller's open questions, oldest first. A request's id is a cursor for the rest."""
    service = server.service
    if batch is None:
        listed = service.inbox.assigned_to(_assignees_shown(server, caller), workflow, cursor)
        records = listed if caller.role == "admin" else filter(caller.reviewer.may_answer, listed)
    else:
        require_right(caller.role, "/api/batches")
        records = service.unsure.records(service.batches.get(batch).batch_id, cursor)
    found = list(islice(records, limit + 1))
    items = [
        QuestionSummary(
            request_id=each.request_id,
            workflow=each.workflow,
            ask=plain_ask(mailbox.question_in(each))[:_ASK_CHARS],
            about=evidence.summary_of(mailbox.question_in(each).context.input, _ASK_CHARS),
            opened_at=each.opened_at,
            deadline=each.deadline,
            assignee=each.assignee,
            approved_by=[approval.by for approval in each.approvals],
            is_trial=is_trial(service, each.run_id),
        )
        for each in found[:limit]
    ]
    return Page(items=items, next=items[-1].request_id if len(found) > limit else None)


@router.get("/inbox/count")
async def count_questions(server: Server, caller: Caller) -> InboxCount:
    counts = server.service.inbox.counts(_assignees_shown(server, caller))
    return InboxCount(count=sum(counts.values()), workflows=counts)


@router.get("/inbox/{request_id}")
async def get_question(server: Server, caller: Caller, request_id: str) -> Question:
    """Get all that is needed to answer a question or, once it is closed, who answered what."""
    record = find_question(server.service, caller, request_id)
    request, corrected = with_context(server.service, record)
    question = await asyncio.to_thread(_question, record, request, corrected)
    question.may_answer = caller.reviewer.may_answer(record)
    question.is_trial = is_trial(server.service, record.run_id)
    if caller.role == "admin":
        question.run_id, question.step = record.run_id, record.step
    return question


def _assignees_shown(server: ServerState, caller: Identity) -> list[str | None]:
    """List whose questions are in the caller's inbox. The admin's has those left with nobody."""
    shown = list(caller.reviewer.assignees)
    if caller.role == "admin":
        people = readable_people(server.service)
        shown += [name for name in server.service.inbox.assignees() if not people.members(name)]
    return shown


def _question(record: RequestRecord, request: Request, corrected: Node | None) -> Question:
    asked = mailbox.question_in(record)
    ask, correction = plain_ask(asked), asked.context.correction
    instruction = correction.instruction if correction else None
    why, why_detail = plain_reason(asked)
    standing, options = mailbox.standing(record), request.options
    answer = record.answer if standing == "answered" else None
    labels = corrected.labels if isinstance(corrected, Classify) else ()
    return Question(
        request_id=request.request_id,
        workflow=request.workflow,
        ask=ask,
        version=version_of(record),
        instruction=None if instruction == ask else instruction,
        opened_at=request.opened_at,
        deadline=request.deadline,
        kind="choice" if options is not None else "approval" if is_approval(request) else "form",
        answer_schema=request.schema,
        max_words=correction.max_words if correction else None,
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
        allows_none=options is not None and not problem_with(record, None),
        has_candidate=request.has_candidate,
        candidate=candidate_of(request),
        candidate_facts=facts_of(request.candidate) if request.has_candidate else [],
        candidate_problem=problem_with(record, request.candidate)
        if request.has_candidate
        else None,
        draft_key=digest([request.workflow, request.step, request.schema, request.input])
        if request.corrects
        else request.request_id,
        standing=standing,
        assignee=request.assignee,
        approvals=request.approvals,
        approved_by=request.approved_by,
        approved_facts=facts_of(record.approvals[0].value) if record.approvals else [],
        is_trial=False,
        may_answer=True,
        answered_by=record.answered_by if answer else None,
        answered_at=record.answered_at if answer else None,
        answer_facts=facts_of(answer.get("value")) if answer else [],
        run_id=None,
        step=None,
    )
