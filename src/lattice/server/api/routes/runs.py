"""Routes that start, list and get runs."""

import asyncio
import sys
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from lattice.contracts.runs import RunFilter
from lattice.lir.schema import summarise, with_defaults
from lattice.lir.values import Json
from lattice.runtime.reading.states import RunState
from lattice.server.api.batch_views import accounts_of
from lattice.server.api.errors import Refusal
from lattice.server.api.exact_numbers import ExactRoute
from lattice.server.api.one_time_keys import IdempotencyKey, chosen_id
from lattice.server.api.run_views import (
    Run,
    RunStatus,
    RunSummary,
    Wait,
    summary_of,
    view_after,
    view_of,
)
from lattice.server.api.shapes import Capped, Limit, Page, Place, WorkflowPath, page_of
from lattice.server.api.state import Server, ServerState
from lattice.service import INVALID_INPUT, Runnable, RunRequest

router = APIRouter(tags=["runs"], route_class=ExactRoute)

_SECONDS_TO_LISTEN = 10

_Filter = Annotated[str | None, Query(max_length=500)]


class NewRun(Capped):
    workflow: WorkflowPath
    input: Json = Field(default_factory=dict)


@router.post("/runs", status_code=201, responses={200: {"model": Run, "description": "A repeat."}})
async def start_run(
    server: Server,
    body: NewRun,
    response: Response,
    idempotency_key: IdempotencyKey = None,
    stream: Annotated[
        bool, Query(description="Its events are about to be followed: stream from its first call.")
    ] = False,
    wait: Wait = 0,
) -> Run:
    """Start a run. Once this has answered, the run survives a crash or a power cut.

    A repeat of an `Idempotency-Key`, or of the workflow's own `key`, gives the earlier run.
    """
    runs = server.service.runs
    chosen = chosen_id(idempotency_key, [body.workflow, body.input, body.max_usd, body.max_tokens])
    run_id, is_new = runs.with_chosen_id(chosen) if chosen else None, False
    if run_id is None:
        server.background.require_room()
        runnable = await server.runnable(body.workflow)
        _require_valid(runnable, body.input)
        request = RunRequest(runnable, body.input, body.caps, chosen_id=chosen)
        run_id, is_new = server.background.start(request)
    if stream and is_new:  # A call that begins with nobody listening gives its reply whole.
        stand_in = server.service.tokens.subscribe(run_id, buffer=sys.maxsize)
        asyncio.get_running_loop().call_later(_SECONDS_TO_LISTEN, stand_in.close)
    if not is_new:  # The first request may have been stored just as the journal went away.
        server.background.resume_in_turn(runs.record(run_id))
    response.status_code = 201 if is_new else 200
    response.headers["location"] = f"/api/runs/{run_id}"
    return await view_after(server, run_id, wait)


@router.get("/runs")
async def list_runs(
    server: Server,
    cursor: Place,
    workflow: Annotated[_Filter, Query(description="Its name, not its file.")] = None,
    status: Annotated[list[RunStatus] | None, Query()] = None,
    batch: _Filter = None,
    state: Annotated[
        RunState | None,
        Query(description="With `batch` alone: rows that began, and did not complete."),
    ] = None,
    id: Annotated[_Filter, Query(description="The start of a run's id.")] = None,
    text: Annotated[_Filter, Query(description="Words to find, in any case or script.")] = None,
    limit: Limit = 50,
) -> Page[RunSummary]:
    """List the runs, newest first."""
    if state:
        if not batch or workflow or status or id or text:
            problem = "it needs `batch`, and takes no other filter"
            raise Refusal(422, "bad_request", problem, where="query.state")
        return await _rows_in_state(server, batch, state, cursor or 0, limit)
    text = (text or "").strip()
    wanted = RunFilter(workflow or None, set(status or ()), batch or None, id or None, text or None)
    if text:
        await server.indexer.index_all()
        found = await server.in_thread(lambda service: service.runs.search(wanted, limit, cursor))
    else:
        found = server.service.runs.search(wanted, limit, cursor)
    return page_of([summary_of(server, each) for each in found.items], found.next)


@router.get("/runs/{run_id}")
async def get_run(server: Server, run_id: str, wait: Wait = 0) -> Run:
    """Get a run by its id, or by any start of the id that no other run shares."""
    record = server.service.runs.record(run_id)
    return await view_after(server, record.run_id, wait) if wait else view_of(server, record)


async def _rows_in_state(
    server: ServerState, batch_id: str, state: RunState, start: int, limit: int
) -> Page[RunSummary]:
    (account,) = await accounts_of(server, [server.service.batches.get(batch_id)])
    run_ids, end = account.runs.get(state, []), start + limit
    records = filter(None, map(server.service.runs.lookup, run_ids[start:end]))
    return page_of([summary_of(server, x) for x in records], end if end < len(run_ids) else None)


def _require_valid(runnable: Runnable, given: Json) -> None:
    """Refuse a bad input with its fields, where other interfaces store it as a failed run."""
    program = runnable.program
    if violations := program.validator.violations(with_defaults(given, program.input)):
        fix = "give what the workflow's `input` schema asks for"
        problem = summarise(violations)
        raise Refusal(422, INVALID_INPUT, problem, where="input", fix=fix, violations=violations)
