"""Batches: a file in, a run for each row, and a file of results out."""

import shutil
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from starlette.responses import FileResponse
from starlette.types import Receive, Scope, Send

from lattice.contracts.journal import BatchRecord
from lattice.runtime.actions import batches, results
from lattice.runtime.actions.starting import Caps
from lattice.runtime.driving.engine import Engine
from lattice.server.api.background import BatchNotes
from lattice.server.api.batch_views import Batch, view_after, views_of
from lattice.server.api.run_views import Wait
from lattice.server.api.service import Served
from lattice.server.api.shapes import HIGHEST_CAP, Limit, Page, Place, Resumption, page_of
from lattice.server.api.uploads import FILE, FILE_BODY, Upload, scratch, without_flags

router = APIRouter(prefix="/batches", tags=["batches"])

_MEDIA_TYPES = {
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class _Download(FileResponse):
    """Removes its folder, even if the client goes away."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            shutil.rmtree(Path(self.path).parent, ignore_errors=True)


@router.post(
    "",
    status_code=201,
    responses={200: {"model": Batch, "description": "The same file continues its batch."}},
    openapi_extra=FILE_BODY,
)
async def start_batch(
    service: Served,
    upload: Upload,
    response: Response,
    limit: Annotated[int | None, Query(ge=0, le=HIGHEST_CAP)] = None,
    max_usd: Annotated[float | None, Query(ge=0, le=HIGHEST_CAP)] = None,
    max_tokens: Annotated[int | None, Query(ge=0, le=HIGHEST_CAP)] = None,
    again: Annotated[bool, Query(description="A new batch, even if that repeats calls.")] = False,
    wait: Wait = 0,
) -> Batch:
    """The body is the file. Once this has answered, every row is in the journal."""
    runnable, caps = await service.runnable(upload.workflow), Caps.of(max_usd, max_tokens)
    caps.require_prices(runnable)

    def store(engine: Engine) -> tuple[BatchRecord, bool, list[str]]:
        table = source.open(runnable.program)
        # Batches of one file are compared by its path, which must not be the scratch folder's.
        named = replace(source, path=service.project.root / ".uploads" / source.path.name)
        batch, is_continued = batches.open_batch(
            engine, runnable, named, table, limit=limit, caps=caps, again=again
        )
        return batch, is_continued, [without_flags(each) for each in table.warnings]

    async with upload.received() as source:
        batch, is_continued, warnings = await service.aside(store)
    service.background.notes[batch.batch_id] = BatchNotes(warnings)
    service.background.run_batch(batch)
    response.status_code = 200 if is_continued else 201
    response.headers["location"] = f"/api/batches/{batch.batch_id}"
    return await view_after(service, batch.batch_id, wait)


@router.get("")
async def list_batches(
    service: Served, cursor: Place, workflow: str | None = None, limit: Limit = 20
) -> Page[Batch]:
    """Newest first."""
    found = service.engine.journal.batches.search(workflow or None, limit, cursor)
    return page_of(await views_of(service, found.items), found.next)


@router.get("/{batch_id}")
async def get_batch(service: Served, batch_id: str, wait: Wait = 0) -> Batch:
    batch = batches.find_batch(service.engine.journal, batch_id)
    if wait:
        return await view_after(service, batch.batch_id, wait)
    return (await views_of(service, [batch]))[0]


@router.post("/{batch_id}/cancel")
async def cancel_batch(service: Served, batch_id: str, wait: Wait = 0) -> Batch:
    """Cancel every row that has not ended, begun or not."""
    batch = batches.find_batch(service.engine.journal, batch_id)
    await service.background.cancel_batch(batch)
    return await view_after(service, batch.batch_id, wait)


@router.post("/{batch_id}/resume")
async def resume_batch(
    service: Served, batch_id: str, body: Resumption | None = None, wait: Wait = 0
) -> Batch:
    """Carry on with the rows that were interrupted, or stopped by a cap."""
    body = body or Resumption()
    batch = batches.with_caps(service.engine.journal, batch_id, body.caps)
    service.background.run_batch(batch, failed=body.failed)
    return await view_after(service, batch.batch_id, wait)


@router.get(
    "/{batch_id}/results",
    response_class=Response,
    responses={200: {"content": dict.fromkeys(_MEDIA_TYPES.values(), FILE)}},
)
async def download_results(
    service: Served, batch_id: str, format: Literal["csv", "xlsx", "jsonl"] = "csv"
) -> Response:
    """The file's columns, then each row's output and status, as they now stand."""
    batch = batches.find_batch(service.engine.journal, batch_id)
    with scratch(keep=True) as folder:
        path = folder / f"results.{format}"
        await service.aside(lambda engine: results.export(engine, batch.batch_id, path))
    name = f"{PurePath(batch.source).stem}-results.{format}"
    return _Download(path, media_type=_MEDIA_TYPES[format], filename=name)
