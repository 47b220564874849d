"""Cancel, resume, resolve, fork and replay. Each is in the journal before it is answered."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from lattice.compiler import Workflow
from lattice.contracts.effects import Returned
from lattice.lir.values import Json
from lattice.runtime.actions import forking, recovery
from lattice.runtime.actions.replay import replay
from lattice.runtime.reading.runs import find_run
from lattice.server.api.run_views import Run, Wait, view_after, view_of
from lattice.server.api.service import Served, Service
from lattice.server.api.shapes import Body, Resumption, WorkflowPath

router = APIRouter(prefix="/runs/{run_id}", tags=["runs"])

_Step = Annotated[str, Field(max_length=1000)]


class Resolution(Body):
    verdict: Literal["done", "retry", "fail"]
    """The call acted; or it did nothing, so make it again; or it did nothing, so fail the step."""
    result: Json = None
    """With `done`, what the call gave."""
    step: str | None = None
    """Which call, if several are in doubt."""
    by: Annotated[str, Field(max_length=200)] | None = None


class Replay(Body):
    workflow: WorkflowPath | None = None
    """In place of the program that the run began with."""


class Fork(Replay):
    at: _Step
    """Run this step, and those after it, again."""
    set: dict[_Step, Json] = Field(default_factory=dict)
    """Results that replace those of earlier steps."""
    allow_effects: bool = False


@router.post("/cancel")
async def cancel_run(service: Served, run_id: str, wait: Wait = 0) -> Run:
    """Stop it for good, once the calls under way are back. A run that has ended stays as it is."""
    journal = service.engine.journal
    run = find_run(journal, run_id)
    if journal.runs.ask_to_cancel(run.run_id):
        service.background.carry_on(run.run_id)
    return await view_after(service, run.run_id, wait)


@router.post("/resume")
async def resume_run(
    service: Served, run_id: str, body: Resumption | None = None, wait: Wait = 0
) -> Run:
    """Carry on with a run that was interrupted, or stopped by a cap."""
    run, body = find_run(service.engine.journal, run_id), body or Resumption()
    recovery.take_up_again(service.engine, run, body.failed, body.caps)
    service.background.carry_on(run.run_id)
    return await view_after(service, run.run_id, wait)


@router.post("/resolve")
async def resolve_run(service: Served, run_id: str, body: Resolution, wait: Wait = 0) -> Run:
    """Say what happened to a call in doubt."""
    run = find_run(service.engine.journal, run_id)
    done = Returned(body.result) if body.verdict == "done" else None
    verdict = recovery.verdict_of(done, body.verdict == "retry", body.verdict == "fail")
    recovery.post_verdict(service.engine, run, verdict, body.step, body.by)
    service.background.carry_on(run.run_id)
    return await view_after(service, run.run_id, wait)


@router.post("/fork", status_code=201)
async def fork_run(service: Served, run_id: str, body: Fork, wait: Wait = 0) -> Run:
    """Start a new run from part of this one."""
    run = find_run(service.engine.journal, run_id)
    edited = await _edited(service, body)
    fork_id = forking.begin_fork(service.engine, run, edited, body.at, body.set, body.allow_effects)
    service.background.carry_on(fork_id)
    return await view_after(service, fork_id, wait)


@router.post("/replay")
async def replay_run(service: Served, run_id: str, body: Replay | None = None) -> Run:
    """Run it again from the journal alone. Answers 409, naming the step, if it diverges."""
    run = find_run(service.engine.journal, run_id)
    edited = await _edited(service, body or Replay())
    await service.aside(lambda engine: replay(engine, find_run(engine.journal, run.run_id), edited))
    return view_of(service, run)


async def _edited(service: Service, body: Replay) -> Workflow | None:
    """Checked here, off the event loop. The engine remembers the verdict."""
    if body.workflow is None:
        return None
    return (await service.safe_workflow(body.workflow))[0]
