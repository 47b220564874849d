"""Routes that report what happened in each step of a run."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query
from pydantic import Field

from lattice.contracts.effects import SettleDoubt
from lattice.lir.values import Json
from lattice.runtime.people import mailbox
from lattice.runtime.reading.attempts import Move, NoteMove, moves_of
from lattice.runtime.reading.repair_diffs import Change, repair_diffs
from lattice.runtime.reading.steps import State, Step, StepTree
from lattice.runtime.reading.waits import PendingWait
from lattice.runtime.wording import call_text
from lattice.server.api.exact_numbers import ExactRoute
from lattice.server.api.run_views import RunStatus
from lattice.server.api.shapes import Limit, Page, View
from lattice.server.api.state import Server, ServerState

router = APIRouter(tags=["steps"], route_class=ExactRoute)

StepPath = Annotated[str, Query(max_length=2000)]

_EVENTS_A_TURN = 1000
_MOST_DOUBTS = 20
_MOST_NOTES = 50
_ONLY: dict[str, Callable[[Step], bool]] = {
    "failed": lambda step: step.holds_failure,
    "unfinished": lambda step: step.ending is None,
    "repaired": lambda step: step.repairs > 0,
    "escalated": lambda step: step.escalations > 0,
}


class Doubt(View):
    """A call that may or may not have acted."""

    request_id: str
    """It names this attempt. A call that is made again, and is in doubt again, has another."""
    step: str
    call: str
    reason: str
    result_schema: dict[str, Json]


class Progress(View):
    """How far each node of a run has got."""

    status: RunStatus
    seq: int
    """The last event that is counted here."""
    began_at: float
    latest_at: float
    nodes: dict[str, dict[State, int]]
    """For each node, such as `lines/check`, how many of its steps are in each state."""
    open_questions: int
    first_question: str | None
    waits: list[PendingWait]
    """The first 20 WAIT steps that have not ended."""
    doubts: list[Doubt]
    """The first 20 calls in doubt."""
    notes: list[NoteMove]
    """The last 50 things that befell the run as a whole."""
    taken_over_by: str | None
    """The fork that has taken over its work, and may have made its calls."""


class StepSummary(View):
    """Costs and counts include the steps inside."""

    path: str
    node: str
    op: str | None
    """Null for a MAP's item, a LOOP's round or a CALL's body."""
    state: State
    origin: Literal["inherited", "set"] | None
    began_at: float
    ended_at: float | None
    rung: str | None
    confidence: float | None
    field_confidences: dict[str, float] | None
    """For an extraction: the chance that each top-level field is right."""
    cost_usd: float | None
    is_cost_bound: bool
    tokens: int
    repairs: int
    escalations: int
    inner_steps: int


class StepPage(Page[StepSummary]):
    total: int


class StepDetail(StepSummary):
    """One step, with everything that happened in it."""

    moves: list[Annotated[Move, Field(discriminator="kind")]]
    diffs: dict[int, list[Change]]
    """What each repair changed, by its call's place in `moves`."""


@dataclass(frozen=True)
class _RunSteps:
    """A run's status with the tree of its steps, read once for a request."""

    run_id: str
    status: RunStatus
    started_at: float
    tree: StepTree

    @classmethod
    async def of(cls, server: ServerState, run_id: str) -> Self:
        runs = server.service.runs
        record = runs.record(run_id)
        run_id = record.run_id
        # The status is read first, so a run that is said to have ended has all its events here.
        is_interrupted = record.status == "running" and not server.background.is_going(run_id)
        status: RunStatus = "interrupted" if is_interrupted else record.status
        tree = server.trees.of(record, server.service.workflows.program)
        while events := list(islice(runs.events(run_id, tree.last_seq), _EVENTS_A_TURN)):
            for event in events:
                tree.apply(event)
            if len(events) < _EVENTS_A_TURN:
                break
            await asyncio.sleep(0)  # A long run is read between other requests.
        return cls(run_id, status, record.started_at, tree)

    def state_of(self, step: Step) -> State:
        return self.tree.state_of(step, is_live=self.status == "running")

    def summary(self, step: Step) -> dict[str, object]:
        derived = {
            "op": self.tree.op_of(step),
            "state": self.state_of(step),
            "inner_steps": len(step.inner),
        }
        plain = StepSummary.model_fields.keys() - derived.keys()
        return {name: getattr(step, name) for name in plain} | derived


@router.get("/runs/{run_id}/progress")
async def get_progress(server: Server, run_id: str) -> Progress:
    """Get how far each node has got. The reply stays small however many items the run has."""
    run, service = await _RunSteps.of(server, run_id), server.service
    tree, doubts = run.tree, []
    for address in islice(tree.open_requests("doubt"), _MOST_DOUBTS):
        request = service.inbox.lookup(request_id := mailbox.request_id_of(run.run_id, address))
        asked = mailbox.asked_in(request) if request and mailbox.is_open(request) else None
        if isinstance(asked, SettleDoubt):
            doubts.append(
                Doubt(
                    request_id=request_id,
                    step=address.step,
                    call=call_text(asked.call.name, asked.call.args),
                    reason=asked.reason,
                    result_schema=asked.schema,
                )
            )
    questions = (mailbox.request_id_of(run.run_id, each) for each in tree.open_requests("question"))
    notes = moves_of(service.runs.events_at(run.run_id, tree.root.seqs[-_MOST_NOTES:]))
    return Progress(
        taken_over_by=tree.taken_over_by,
        status=run.status,
        seq=tree.last_seq,
        began_at=run.started_at,
        latest_at=tree.last_at,
        nodes=tree.states_by_node(is_live=run.status == "running"),
        open_questions=tree.root.open_questions,
        first_question=next(questions, None),
        waits=service.signals.waits_of(run.run_id) if tree.root.open_waits else [],
        doubts=doubts,
        notes=[each for each in notes if isinstance(each, NoteMove)],
    )


@router.get("/runs/{run_id}/steps")
async def list_steps(
    server: Server,
    run_id: str,
    inside: StepPath = "",
    node: Annotated[str | None, Query(max_length=2000)] = None,
    only: Literal["failed", "unfinished", "repaired", "escalated"] | None = None,
    limit: Limit = 50,
    cursor: Annotated[int, Query(ge=0, le=10**9, description="How many to pass over.")] = 0,
) -> StepPage:
    """List the steps directly `inside` a step or the run, or else a `node`'s in every item."""
    run = await _RunSteps.of(server, run_id)
    steps = run.tree.find(inside).in_order() if node is None else run.tree.of_node(node)
    if only:
        steps = [each for each in steps if _ONLY[only](each)]
    end = cursor + limit
    items = [StepSummary.model_validate(run.summary(each)) for each in steps[cursor:end]]
    return StepPage(items=items, total=len(steps), next=str(end) if end < len(steps) else None)


@router.get("/runs/{run_id}/step")
async def get_step(server: Server, run_id: str, path: StepPath) -> StepDetail:
    """Get one step, such as `lines[3]/check`, with its prompts, replies, calls and answers."""
    run = await _RunSteps.of(server, run_id)
    step = run.tree.find(path)
    summary = run.summary(step)
    moves = moves_of(server.service.runs.events_at(run.run_id, step.seqs))
    diffs = await asyncio.to_thread(repair_diffs, moves) if step.repairs else {}
    return StepDetail.model_validate(summary | {"moves": moves, "diffs": diffs})
