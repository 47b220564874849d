"""Teaching: from an export with no labels to a workflow, its examples and its results."""

from asyncio import to_thread
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from lattice.compiler.linking.tuned import Goal, read_tuned
from lattice.lir.errors import LatticeError
from lattice.lir.nodes import LlmNode
from lattice.server.api import teach_views as views
from lattice.server.api.batch_views import Batch, view_after
from lattice.server.api.errors import Refusal
from lattice.server.api.routes.batches import begin_batch
from lattice.server.api.run_views import Wait
from lattice.server.api.shapes import Capped, Page
from lattice.server.api.state import Server
from lattice.server.api.uploads import FILE_BODY, FileUpload
from lattice.server.teaching.folder import SETTINGS, WORKFLOW, TeachingFolder, create_folder
from lattice.server.teaching.groups import RowGroup
from lattice.server.teaching.session import Estimate
from lattice.server.teaching.sessions import OpenSession
from lattice.tables import InputFile
from lattice.tuning.progress import Progress
from lattice.tuning.tune.guarantee import fewest_rows
from lattice.tuning.tune.request import TuneRequest, tune_workflow

router = APIRouter(prefix="/teach", tags=["teach"])

_OFFERED_ERRORS = (0.1, 0.05, 0.01)


def _folder(server: Server, name: str) -> Path:
    return server.project.path(f"{name}/{SETTINGS}").parent


async def _opened(server: Server, name: str) -> OpenSession:
    if not ((path := _folder(server, name)) / SETTINGS).is_file():
        raise Refusal(404, "unknown_file", "nothing of this name is being taught", where=name)
    return await server.teaching.get(path)


Opened = Annotated[OpenSession, Depends(_opened)]


@router.get("")
def list_teachings(server: Server) -> Page[views.TeachingSummary]:
    """List the exports that are being taught."""
    found = []
    for path in sorted(server.project.root.glob(f"*/{SETTINGS}")):
        with suppress(LatticeError):
            settings = TeachingFolder(_folder(server, path.parent.name)).settings
            found.append(views.TeachingSummary(name=path.parent.name, **settings.model_dump()))
    return Page(items=found)


@router.post("/preview", openapi_extra=FILE_BODY)
async def preview_export(upload: FileUpload) -> views.ExportPreview:
    """Show an export's columns. Nothing is stored."""
    async with upload.received() as source:
        return await to_thread(views.preview_of, source)


@router.post("", status_code=201, openapi_extra=FILE_BODY)
async def start_teaching(
    server: Server,
    upload: FileUpload,
    name: Annotated[str, Query(pattern=r"^\w[\w-]*$", max_length=60, examples=["tickets"])],
    column: Annotated[str, Query(min_length=1, max_length=1000, examples=["text"])],
) -> views.Teaching:
    """Keep an export in a new folder of the project, and begin embedding one column."""
    path = _folder(server, name)
    async with upload.received() as source:
        await to_thread(create_folder, path, source, column)
    return await get_teaching(await _opened(server, name))


@router.get("/{name}")
async def get_teaching(opened: Opened) -> views.Teaching:
    if is_embedded := (embedding := opened.embedding()).done():
        embedding.result()
    return await to_thread(views.teaching_of, opened.session, is_embedded)


@router.get("/{name}/groups")
async def list_groups(
    opened: Opened, count: Annotated[int, Query(ge=2, le=100)] = 12
) -> Page[RowGroup]:
    """Divide the rows into groups of similar ones, and say which have no label yet."""
    async with opened.measuring:
        return Page(items=await to_thread((await opened.ready()).groups, count))


@router.post("/{name}/labels")
async def add_label(opened: Opened, body: views.NewLabel) -> views.Teaching:
    """Add a label. The first one writes the workflow."""
    await to_thread(opened.session.labels.add, body.name, body.description)
    return await get_teaching(opened)


@router.patch("/{name}/labels")
async def change_label(opened: Opened, body: views.LabelChange) -> views.Teaching:
    """Rename or describe a label, or merge it into another. Its answers go with it."""
    change = opened.session.labels.change
    await to_thread(change, body.label, body.name, body.description, merge=body.merge)
    return await get_teaching(opened)


@router.delete("/{name}/labels")
async def remove_label(opened: Opened, label: str) -> views.Teaching:
    """Remove a label that no answer has."""
    await to_thread(opened.session.labels.remove, label)
    return await get_teaching(opened)


@router.post("/{name}/next")
async def next_question(opened: Opened, body: views.WantedQuestion) -> views.NextQuestion:
    """Refit, and choose the row to ask about next."""
    ask = (await opened.ready()).question
    question = await to_thread(ask, body.teacher, body.skipped, only_sample=body.only_sample)
    return views.NextQuestion(question=question)


@router.put("/{name}/answers/{row}")
async def answer_row(opened: Opened, row: str, body: views.RowAnswer) -> views.AnswerReceipt:
    """Give, change or take back a row's answer. It is on disk before the reply."""
    is_changed = await to_thread(opened.session.answer, row, body.label, body.was)
    return views.AnswerReceipt(is_changed=is_changed)


@router.get("/{name}/estimate")
async def get_estimate(opened: Opened) -> Estimate:
    """Count the sample's right, wrong and unsure rows against the number of answers."""
    async with opened.measuring:
        return await to_thread((await opened.ready()).estimate)


@router.get("/{name}/guarantee")
async def get_guarantee(server: Server, name: str, opened: Opened) -> views.Guarantees:
    nodes = (await server.runnable(f"{name}/{WORKFLOW}")).program.graph.nodes
    offers = [
        views.GuaranteeOffer(max_error=each, fewest_rows=fewest_rows(each))
        for each in _OFFERED_ERRORS
    ]
    tuned, given = read_tuned(opened.session.folder.workflow), None
    if tuned and tuned.guarantee:
        is_current = any(isinstance(each, LlmNode) and each.tuning for each in nodes)
        given = views.ErrorGuarantee(**tuned.guarantee.model_dump(), is_current=is_current)
    return views.Guarantees(offers=offers, given=given)


@router.post("/{name}/guarantee")
async def give_guarantee(
    server: Server, name: str, opened: Opened, body: views.WantedGuarantee
) -> views.GuaranteeAttempt:
    """Tune the workflow on the sample, as `lattice tune --max-error` does, spending nothing."""
    await server.runnable(f"{name}/{WORKFLOW}")
    folder, goal = opened.session.folder, Goal(max_error=body.max_error, max_usd=0)
    request = TuneRequest(folder.workflow, InputFile(folder.sample.path), None, goal)
    async with opened.tuning:
        tuned = await tune_workflow(server.service, request, Progress())
    needed = tuned.certificate.rows_needed if tuned.certificate else None
    return views.GuaranteeAttempt(is_given=not tuned.found_no_threshold, rows_needed=needed)


@router.post(
    "/{name}/run",
    status_code=201,
    responses={200: {"model": Batch, "description": "Nothing has changed since the last run."}},
)
async def run_export(
    server: Server, name: str, opened: Opened, body: Capped, response: Response, wait: Wait = 0
) -> Batch:
    """Start a batch from the export, with all that has been taught."""
    runnable, source = await server.runnable(f"{name}/{WORKFLOW}"), opened.session.folder.export
    body.caps.require_prices(runnable)
    known = await to_thread(opened.session.known_answers, runnable.program)
    batch_id = await begin_batch(server, runnable, source, response, body.caps, known=known)
    return await view_after(server, batch_id, wait)
