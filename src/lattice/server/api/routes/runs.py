"""Starting a run, and finding runs."""

import asyncio
import sys
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from pydantic import Field

from lattice.contracts.journal import Journal, RunFilter
from lattice.lir.errors import JournalError
from lattice.lir.schema import summarise, with_defaults
from lattice.lir.values import Json, digest
from lattice.runtime.actions.starting import INVALID_INPUT, admit, new_run
from lattice.runtime.reading.runs import find_run
from lattice.runtime.setup.checking import Runnable
from lattice.server.api.errors import Refusal
from lattice.server.api.run_views import (
    Run,
    RunStatus,
    RunSummary,
    Wait,
    summary_of,
    view_after,
    view_of,
)
from lattice.server.api.service import Served, Service
from lattice.server.api.shapes import Capped, Limit, Page, Place, WorkflowPath, page_of

router = APIRouter(tags=["runs"])

_SECONDS_TO_LISTEN = 10
_KEY_DIGITS, _BODY_DIGITS = 16, 8

_Filter = Annotated[str | None, Query(max_length=500)]


class NewRun(Capped):
    workflow: WorkflowPath
    input: Json = Field(default_factory=dict)


@router.post("/runs", status_code=201, responses={200: {"model": Run, "description": "A repeat."}})
async def start_run(
    service: Served,
    body: NewRun,
    response: Response,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
    stream: Annotated[
        bool, Query(description="Its events are about to be followed: stream from its first call.")
    ] = False,
    wait: Wait = 0,
) -> Run:
    """Once this has answered, the run survives a crash or a power cut.

    A repeat of an `Idempotency-Key`, or of the workflow's own `key`, gives the earlier run.
    """
    journal = service.engine.journal
    keyed_id = idempotency_key and _id_for(idempotency_key, body)
    run_id, is_new = _earlier(journal, keyed_id), False
    if run_id is None:
        service.background.require_room()
        runnable = await service.runnable(body.workflow)
        run_id, is_new = _begin(service, runnable, body, keyed_id)
    if stream and is_new:  # A call that begins with nobody listening gives its reply whole.
        stand_in = service.engine.tokens.subscribe(run_id, buffer=sys.maxsize)
        asyncio.get_running_loop().call_later(_SECONDS_TO_LISTEN, stand_in.close)
    if not is_new:  # The first request may have been stored just as the journal went away.
        service.background.see_through(find_run(journal, run_id))
    response.status_code = 201 if is_new else 200
    response.headers["location"] = f"/api/runs/{run_id}"
    return await view_after(service, run_id, wait)


@router.get("/runs")
async def list_runs(
    service: Served,
    cursor: Place,
    workflow: Annotated[_Filter, Query(description="Its name, not its file.")] = None,
    status: Annotated[list[RunStatus] | None, Query()] = None,
    batch: _Filter = None,
    id: Annotated[_Filter, Query(description="The start of a run's id.")] = None,
    text: Annotated[_Filter, Query(description="In the key, input, output or error.")] = None,
    limit: Limit = 50,
) -> Page[RunSummary]:
    """Newest first."""
    text = (text or "").strip()
    wanted = RunFilter(workflow or None, set(status or ()), batch or None, id or None, text or None)
    if text:  # It may have to read every run.
        found = await service.aside(lambda aside: aside.journal.runs.search(wanted, limit, cursor))
    else:
        found = service.engine.journal.runs.search(wanted, limit, cursor)
    return page_of([summary_of(service, each) for each in found.items], found.next)


@router.get("/runs/{run_id}")
async def get_run(service: Served, run_id: str, wait: Wait = 0) -> Run:
    """By its id, or by any start of it that no other run shares."""
    record = find_run(service.engine.journal, run_id)
    return await view_after(service, record.run_id, wait) if wait else view_of(service, record)


def _id_for(key: str, body: NewRun) -> str:
    """The id holds a hash of each, so a repeat is known for as long as its run is kept."""
    request = [body.workflow, body.input, body.max_usd, body.max_tokens]
    return f"run_{digest(key)[:_KEY_DIGITS]}{digest(request)[:_BODY_DIGITS]}"


def _earlier(journal: Journal, keyed_id: str | None) -> str | None:
    found = journal.runs.starting_with(keyed_id[:-_BODY_DIGITS], 2) if keyed_id else []
    if found and keyed_id not in found:
        problem = f"this Idempotency-Key started {found[0]}, with another body"
        raise Refusal(409, "key_reused", problem, fix="give each new request a new key")
    return keyed_id if found else None


def _begin(
    service: Service, runnable: Runnable, body: NewRun, keyed_id: str | None
) -> tuple[str, bool]:
    """The run's id, and whether it is new."""
    engine, program = service.engine, runnable.program
    if violations := program.validator.violations(with_defaults(body.input, program.input)):
        fix = "give what the workflow's `input` schema asks for"
        problem = summarise(violations)
        raise Refusal(422, INVALID_INPUT, problem, where="input", fix=fix, violations=violations)
    body.caps.require_prices(runnable)
    run = new_run(runnable, body.input, body.caps)
    run.run_id = keyed_id or run.run_id
    try:
        with engine.journal.transaction():
            admitted = _earlier(engine.journal, keyed_id) or admit(engine, runnable, run)
    except JournalError:  # Another server may have stored it just now.
        if (earlier := _earlier(engine.journal, keyed_id)) is None:
            raise
        return earlier, False
    if isinstance(admitted, str):
        return admitted, False
    service.background.start(runnable, admitted)
    return run.run_id, True
