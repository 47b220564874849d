"""Batches: a file in, a run for each row, and a file of results out."""

import shutil
from pathlib import Path, PurePath
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from starlette.responses import FileResponse
from starlette.types import Receive, Scope, Send

from lattice.server.api.batch_views import Batch, view_after, views_of
from lattice.server.api.one_time_keys import IdempotencyKey, chosen_id
from lattice.server.api.run_views import Wait
from lattice.server.api.shapes import (
    HIGHEST_CAP,
    Limit,
    Page,
    Place,
    Resumption,
    Versioned,
    page_of,
)
from lattice.server.api.state import Server
from lattice.server.api.uploads import FILE, FILE_BODY, Upload, scratch, warnings_of
from lattice.service import Caps, KnownAnswers, Runnable, Service
from lattice.service.background import BatchNotes
from lattice.service.batches import BatchPass, BatchRequest
from lattice.tables import InputFile

router = APIRouter(prefix="/batches", tags=["batches"])

_MEDIA_TYPES = {
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


class BatchResumption(Resumption):
    cancelled: bool = False
    """Also run the rows that were cancelled, each from where it stopped."""


class _Download(FileResponse):
    """A file response that removes its temporary folder, even if the client goes away."""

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
    server: Server,
    upload: Upload,
    response: Response,
    limit: Annotated[int | None, Query(ge=0, le=HIGHEST_CAP)] = None,
    max_usd: Annotated[float | None, Query(ge=0, le=HIGHEST_CAP)] = None,
    max_tokens: Annotated[int | None, Query(ge=0, le=HIGHEST_CAP)] = None,
    again: Annotated[bool, Query(description="Make the calls that were made before.")] = False,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = 0,
) -> Batch:
    """Start a batch from a file, or a form of documents. Every row is stored before the reply."""
    runnable, caps = await server.runnable(upload.workflow), Caps.of(max_usd, max_tokens)
    caps.require_prices(runnable)
    async with upload.received() as source:
        batch_id = await begin_batch(
            server, runnable, source, response, caps, limit, again, key=idempotency_key
        )
    return await view_after(server, batch_id, wait)


async def begin_batch(
    server: Server,
    runnable: Runnable,
    source: InputFile,
    response: Response,
    caps: Caps,
    limit: int | None = None,
    again: bool = False,
    known: KnownAnswers | None = None,
    key: str | None = None,
) -> str:
    """Store a file's rows, run them in the background, and return the batch's id."""

    def store(service: Service) -> BatchPass:
        table = source.inputs_of(runnable.program)
        path = server.project.root / ".uploads" / source.path.name
        asked = [runnable.program.name, table.digest, limit, caps.nanos, caps.tokens, again]
        once = chosen_id(key, asked, prefix="")
        request = BatchRequest(runnable, table, path, limit, caps, again, known=known, key=once)
        with service.batches.open(request) as rows:
            return rows

    stored = await server.in_thread(store)
    batch = stored.batch
    if not (stored.only_unstarted and server.background.has(batch.batch_id)):
        server.background.notes[batch.batch_id] = BatchNotes(warnings_of(stored.warnings, source))
        server.background.run_batch(BatchPass(batch, only_unstarted=stored.only_unstarted))
    response.status_code = 200 if stored.is_continued else 201
    response.headers["location"] = f"/api/batches/{batch.batch_id}"
    return batch.batch_id


@router.get("")
async def list_batches(
    server: Server, cursor: Place, workflow: str | None = None, limit: Limit = 20
) -> Page[Batch]:
    """List the batches, newest first."""
    found = server.service.batches.search(workflow or None, limit, cursor)
    return page_of(await views_of(server, found.items), found.next)


@router.get("/{batch_id}")
async def get_batch(server: Server, batch_id: str, wait: Wait = 0) -> Batch:
    batch = server.service.batches.get(batch_id)
    if wait:
        return await view_after(server, batch.batch_id, wait)
    return (await views_of(server, [batch]))[0]


@router.post("/{batch_id}/cancel")
async def cancel_batch(
    server: Server, batch_id: str, body: Versioned | None = None, wait: Wait = 0
) -> Batch:
    """Cancel every row that has not ended, begun or not."""
    batch = server.service.batches.get(batch_id)
    await server.background.cancel_batch(batch.batch_id, body.version if body else None)
    return await view_after(server, batch.batch_id, wait)


@router.post("/{batch_id}/resume")
async def resume_batch(
    server: Server, batch_id: str, body: BatchResumption | None = None, wait: Wait = 0
) -> Batch:
    """Carry on with the rows that were interrupted, or stopped by a cap."""
    body = body or BatchResumption()
    rows = server.service.batches.reopen(
        batch_id, failed=body.failed, cancelled=body.cancelled, caps=body.caps, seen=body.version
    )
    server.background.run_batch(rows)
    return await view_after(server, rows.batch.batch_id, wait)


@router.get(
    "/{batch_id}/results",
    response_class=Response,
    responses={200: {"content": dict.fromkeys(_MEDIA_TYPES.values(), FILE)}},
)
async def download_results(
    server: Server, batch_id: str, format: Literal["csv", "xlsx", "jsonl"] = "csv"
) -> Response:
    """Download the file's columns, then each row's output and status, as they now stand."""
    batch = server.service.batches.get(batch_id)
    with scratch(keep=True) as folder:
        path = folder / f"results.{format}"
        await server.in_thread(lambda service: service.batches.export(batch.batch_id, path))
    name = f"{PurePath(batch.source).stem}-results.{format}"
    return _Download(path, media_type=_MEDIA_TYPES[format], filename=name)
