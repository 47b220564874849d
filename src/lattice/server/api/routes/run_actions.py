"""Routes that act on a stored run. Each action is in the journal before it is answered."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from lattice.compiler import Workflow
from lattice.contracts.effects import Returned
from lattice.lir.values import Json
from lattice.server.api.exact_numbers import ExactRoute
from lattice.server.api.one_time_keys import IdempotencyKey, chosen_id
from lattice.server.api.run_views import Run, Wait, view_after, view_of
from lattice.server.api.shapes import Body, Resumption, Versioned, WorkflowPath
from lattice.server.api.state import Server, ServerState
from lattice.service.debugging import OneTime
from lattice.service.recovery import verdict_of

router = APIRouter(prefix="/runs/{run_id}", tags=["runs"], route_class=ExactRoute)

_Step = Annotated[str, Field(max_length=1000)]


class Resolution(Body):
    """What happened to a call in doubt."""

    verdict: Literal["done", "retry", "fail"]
    """The call acted; or it did nothing, so make it again; or it did nothing, so fail the step."""
    result: Json = None
    """With `done`, what the call gave."""
    step: str | None = None
    """Which call, if several are in doubt."""
    request_id: Annotated[str, Field(max_length=200)] | None = None
    """The doubt's own. If that attempt has been settled, the answer is a 409."""
    by: Annotated[str, Field(max_length=200)] | None = None


class Replay(Body):
    workflow: WorkflowPath | None = None
    """In place of the program that the run began with."""


class Fork(Replay, Versioned):
    at: _Step
    """Run this step, and those after it, again."""
    set: dict[_Step, Json] = Field(default_factory=dict)
    """Results that replace those of earlier steps."""
    allow_effects: bool = False


@router.post("/cancel")
async def cancel_run(
    server: Server, run_id: str, body: Versioned | None = None, wait: Wait = 0
) -> Run:
    """Stop it for good, once the calls under way are back. A run that has ended stays as it is."""
    run = server.service.runs.record(run_id)
    if server.service.recovery.begin_cancel(run.run_id, body.version if body else None):
        server.background.resume_now(run.run_id)
    return await view_after(server, run.run_id, wait)


@router.post("/resume")
async def resume_run(
    server: Server, run_id: str, body: Resumption | None = None, wait: Wait = 0
) -> Run:
    """Carry on with a run that was interrupted, or stopped by a cap."""
    run, body = server.service.runs.record(run_id), body or Resumption()
    server.service.recovery.begin_resume(
        run.run_id, failed=body.failed, caps=body.caps, seen=body.version
    )
    server.background.resume_now(run.run_id)
    return await view_after(server, run.run_id, wait)


@router.post("/resolve")
async def resolve_run(server: Server, run_id: str, body: Resolution, wait: Wait = 0) -> Run:
    """Say what happened to a call in doubt."""
    run = server.service.runs.record(run_id)
    done = Returned(body.result) if body.verdict == "done" else None
    verdict = verdict_of(done, body.verdict == "retry", body.verdict == "fail")
    server.service.recovery.begin_resolve(run.run_id, verdict, body.step, body.by, body.request_id)
    server.background.resume_now(run.run_id)
    return await view_after(server, run.run_id, wait)


@router.post("/fork", status_code=201)
async def fork_run(
    server: Server, run_id: str, body: Fork, idempotency_key: IdempotencyKey = None, wait: Wait = 0
) -> Run:
    """Start a new run from part of this one."""
    run = server.service.runs.record(run_id)
    edited = await _edited(server, body)
    asked = [run.run_id, body.model_dump(exclude={"version"})]
    guard = OneTime(chosen_id(idempotency_key, asked), body.version)
    fork_id = await server.service.debugging.begin_fork(
        run.run_id, body.at, body.set, edited, body.allow_effects, guard
    )
    server.background.resume_now(fork_id)
    return await view_after(server, fork_id, wait)


@router.post("/again", status_code=201)
async def run_again(
    server: Server,
    run_id: str,
    body: Versioned | None = None,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = 0,
) -> Run:
    """Make the calls that this run held back as repeats, in a new run that takes its place."""
    run = server.service.runs.record(run_id)
    guard = OneTime(chosen_id(idempotency_key, [run.run_id]), body.version if body else None)
    new_id = await server.service.debugging.begin_again(run.run_id, guard)
    server.background.resume_now(new_id)
    return await view_after(server, new_id, wait)


@router.post("/replay")
async def replay_run(server: Server, run_id: str, body: Replay | None = None) -> Run:
    """Run it again from the journal alone. Answers 409, naming the step, if it diverges."""
    run = server.service.runs.record(run_id)
    edited = await _edited(server, body or Replay())
    await server.in_thread(lambda service: service.debugging.replay(run.run_id, edited))
    return view_of(server, run)


async def _edited(server: ServerState, body: Replay) -> Workflow | None:
    """Load and check the body's workflow off the event loop. The service remembers the verdict."""
    if body.workflow is None:
        return None
    return (await server.safe_workflow(body.workflow))[0]
