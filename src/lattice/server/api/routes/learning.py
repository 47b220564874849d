"""Routes that close the loop: learning people's answers, and running the unsure rows again."""

import asyncio
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from lattice.lir.program import Program
from lattice.server.api.batch_views import Batch, view_after
from lattice.server.api.run_views import Wait
from lattice.server.api.shapes import Body, Versioned, View, WorkflowPath
from lattice.server.api.state import Server
from lattice.server.editing.example_files import add_example_files
from lattice.service import Service
from lattice.tables import PERSON
from lattice.tuning.learn.learning import Learned, learn
from lattice.tuning.learn.new_examples import NewExample, examples_in_journal
from lattice.tuning.progress import Progress
from lattice.tuning.teach.slips import LikelySlip, likely_slips
from lattice.tuning.tune.request import last_request, tune_workflow

router = APIRouter(tags=["learning"])

_MOST_SLIPS = 50
_SLIP_CHARS = 500


class UnsureCounts(View):
    rows: int
    """The unsure rows that have no answer yet."""
    answered: int
    """The answers that people have given for such rows."""
    in_review: int
    """The rows that wait only for a HUMAN node's correction of an unsure answer."""


class RunAgain(Versioned):
    workflow: WorkflowPath


class Learn(Body):
    workflow: WorkflowPath
    relabel: list[str] = Field(default_factory=list, max_length=_MOST_SLIPS)
    """The ids of likely slips, whose examples are to take the likelier label."""


class Lesson(View):
    """What was learned."""

    added: int
    """How many examples are new, or have replaced an older one."""
    files: list[str]
    """The examples files that changed."""
    problems: list[str]
    """What was not learned, and why."""


class ExampleSlip(View):
    """An example that the rest contradict."""

    slip_id: str
    node: str
    file: str
    text: str
    """Its first 500 characters."""
    label: str
    likelier: str


class _Notes(Progress):
    """Collects tuning's warnings."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes

    def warn(self, text: str) -> None:
        self._notes.append(text)


@router.get("/batches/{batch_id}/unsure")
async def count_unsure_rows(server: Server, batch_id: str) -> UnsureCounts:
    """Count a batch's unsure rows. `GET /api/inbox?batch=ID` lists them as questions."""
    batch = server.service.batches.get(batch_id)
    counts = await server.in_thread(lambda service: service.unsure.counts(batch.batch_id))
    return UnsureCounts.model_validate(counts)


@router.post("/batches/{batch_id}/unsure/run")
async def run_unsure_rows(server: Server, batch_id: str, body: RunAgain, wait: Wait = 0) -> Batch:
    """Run the unsure rows again with the workflow as it is now. No call is made twice."""
    runnable = await server.runnable(body.workflow)
    batch = server.service.unsure.batch_for(batch_id, runnable, body.version)
    server.background.run_unsure_again(batch, runnable)
    return await view_after(server, batch.batch_id, wait)


@router.post("/workflows/learn")
async def learn_answers(server: Server, body: Learn) -> Lesson:
    """Add people's answers to the examples, and tune again if the workflow has been tuned.

    A node that has answers and no `examples` is given a file for them.
    """
    path = server.project.existing(body.workflow)
    async with server.learning_turn:
        program = (await server.runnable(body.workflow)).program
        slips = await _slips(server.service, program) if body.relabel else []
        relabelled = [each.corrected() for each in slips if each.slip_id in body.relabel]
        learned = await server.in_thread(lambda own: _learn(own, path, program, relabelled))
        server.service.workflows.forget_checks()
        problems = [*(each.message for each in learned.problems), *learned.notes]
        if learned.needs_tuning and (request := last_request(path, _Notes(problems))):
            await tune_workflow(server.service, request, _Notes(problems))
    changed = [each for each in learned.changes if each.taught.added]
    return Lesson(
        added=sum(each.taught.added.total() for each in changed),
        files=[each.file.name for each in changed],
        problems=problems,
    )


@router.get("/workflows/slips")
async def list_slips(
    server: Server, path: Annotated[str, Query(max_length=1000)]
) -> list[ExampleSlip]:
    """List up to 50 examples that the rest contradict, the clearest of each node first."""
    found = await _slips(server.service, (await server.runnable(path)).program)
    slips = [ExampleSlip.model_validate(each) for each in found[:_MOST_SLIPS]]
    return [each.model_copy(update={"text": each.text[:_SLIP_CHARS]}) for each in slips]


async def _slips(service: Service, program: Program) -> list[LikelySlip]:
    return await asyncio.to_thread(list, likely_slips(service, program))


def _learn(service: Service, path: Path, program: Program, more: list[NewExample]) -> Learned:
    answers = examples_in_journal(service, program.name)
    if not answers and not more:
        return Learned()
    add_example_files(path, program, {each.node for each in answers if each.source == PERSON})
    return learn(service, path, relabelled=more)
