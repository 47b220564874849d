"""Workflow files: listing, editing, checking and saving them."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from pydantic import Field

from lattice.compiler import source_schema
from lattice.compiler.parsing.reader import MAX_CHARACTERS
from lattice.lir.errors import FileError, LatticeError
from lattice.lir.program import EffectKind, Program, Signature
from lattice.server.api.errors import Refusal
from lattice.server.api.project import ProjectFolder
from lattice.server.api.shapes import Body, Cursor, Limit, Page, View, WorkflowPath
from lattice.server.api.state import Server
from lattice.server.editing import drafts, files, outlines
from lattice.server.editing.blocks import Edit
from lattice.server.editing.checker import Superseded
from lattice.service import Bindings, Snapshot, UnlistedTool, restart_advice

InQuery = Annotated[WorkflowPath, Query()]

_MOST_EDITS = 20
_MOST_FOLLOWING = 1_000

router = APIRouter(tags=["workflows"])


class WorkflowText(Body):
    path: WorkflowPath
    text: str = Field(max_length=MAX_CHARACTERS)


class SaveWorkflow(WorkflowText):
    version: str
    """Of the file that this text was made from."""


class EditWorkflow(WorkflowText):
    edits: list[Edit] = Field(default=[], max_length=_MOST_EDITS)
    following: list[str] = Field(default=[], max_length=_MOST_FOLLOWING)
    """The graphs whose `output` follows their last block: a body by its node's path, or `""`."""


class WorkflowFile(View):
    path: str
    text: str
    version: str
    """The SHA-256 of the file's bytes."""


class WorkflowSummary(View):
    path: str
    name: str
    description: str


class ProgramOutline(View):
    name: str
    description: str
    input: dict[str, Any]
    """The JSON Schema of a run's input."""
    outline: outlines.Outline


class Offered(View):
    name: str
    description: str
    effect: EffectKind
    arguments: dict[str, Any]
    result: dict[str, Any]
    capabilities: list[str]


class Catalogue(View):
    """What a workflow can be made of: the format's schema, and the tools and agents."""

    workflow_schema: dict[str, Any]
    tools: list[Offered]
    agents: list[Offered]
    assignees: list[str]
    """The groups and people of `[people]`."""
    problems: list[str]
    """Why a tool or an agent of lattice.toml is missing."""


@router.get("/workflows")
async def list_workflows(
    server: Server,
    limit: Limit = 500,
    cursor: Cursor = None,
) -> Page[WorkflowSummary]:
    """List the project's workflow files by path, including those with mistakes."""
    return await asyncio.to_thread(_page, server.project, limit, cursor or "")


@router.post("/workflows", status_code=201)
async def create_workflow(server: Server, body: WorkflowText) -> WorkflowFile:
    """Write a new workflow file. Answers 409 if there is one of that name."""
    file, text = server.project.path(body.path), files.with_line_feeds(body.text)
    return _shown(body.path, await server.in_editor(lambda: files.create(file, text)))


@router.get("/workflows/file")
async def read_workflow(server: Server, path: InQuery) -> WorkflowFile:
    file = server.project.existing(path)
    return _shown(
        path, await server.in_editor(lambda: files.read_workflow(file, may_be_blank=True))
    )


@router.put("/workflows/file")
async def save_workflow(server: Server, body: SaveWorkflow) -> WorkflowFile:
    """Replace a file's text. Answers 409 if the file no longer has that version."""
    file, text = server.project.existing(body.path), files.with_line_feeds(body.text)
    return _shown(body.path, await server.in_editor(lambda: files.save(file, text, body.version)))


@router.post("/workflows/edit")
async def edit_workflow(server: Server, body: EditWorkflow) -> drafts.Draft:
    """Make block edits to a text, changing only the lines that they must. Nothing is saved."""
    file, text = server.project.path(body.path), files.with_line_feeds(body.text)
    return await server.in_editor(lambda: drafts.edited(text, file, body.edits, body.following))


@router.post("/workflows/check")
async def check_workflow(server: Server, body: WorkflowText, request: Request) -> drafts.Verdict:
    """Check a text as if it were saved at that path. A check whose caller has left is dropped."""
    file, text = server.project.path(body.path), files.with_line_feeds(body.text)
    bindings = await server.in_checker(lambda: server.service.workflows.bindings)
    # The body has been read, so the next message is the disconnection.
    left: asyncio.Future[object] = asyncio.ensure_future(request.receive())
    try:
        while True:
            snapshot = await server.in_checker(lambda: Snapshot.of(bindings))
            job = partial(drafts.checked, text, file, snapshot, server.project.root)
            try:
                return await server.draft_checkers.run(job, left)
            except UnlistedTool as wanted:
                await server.in_checker(partial(bindings.tools.get, str(wanted)))
    except Superseded:
        raise Refusal(409, "superseded", "nobody is waiting for this check any more") from None
    finally:
        left.cancel()


@router.get("/workflows/catalogue")
async def get_catalogue(server: Server) -> Catalogue:
    """Get the workflow format's schema, and the project's tools and agents."""
    return await server.in_checker(lambda: _catalogue(server.service.workflows.bindings))


@router.get("/workflows/outline")
async def get_workflow_outline(server: Server, path: InQuery) -> ProgramOutline:
    """Get a file's input and graph. Answers 422 if it is not safe to run."""
    return _outline((await server.runnable(path)).program)


@router.get("/runs/{run_id}/outline")
async def get_run_outline(server: Server, run_id: str) -> ProgramOutline:
    """Get the input and graph of the program that a run began with."""
    stored = server.service.workflows.stored_json(server.service.runs.record(run_id).program)
    return await server.in_editor(lambda: _outline(Program.model_validate(stored)))


def _shown(path: str, stored: files.Stored) -> WorkflowFile:
    return WorkflowFile(path=path, text=stored.text, version=stored.version)


def _outline(program: Program) -> ProgramOutline:
    return ProgramOutline(
        name=program.name,
        description=program.description,
        input=program.input,
        outline=outlines.of_program(program.graph),
    )


def _page(project: ProjectFolder, limit: int, after: str) -> Page[WorkflowSummary]:
    found: list[WorkflowSummary] = []
    for path in sorted(name for name in project.files() if name > after):
        with suppress(FileError):
            text = files.read_workflow(project.root / path).text
            if len(found) == limit:
                return Page(items=found, next=found[-1].path)
            name, description = files.heading(text, Path(path))
            found.append(WorkflowSummary(path=path, name=name, description=description))
    return Page(items=found)


def _catalogue(bindings: Bindings) -> Catalogue:
    problems = [restart_advice(unloaded)] if (unloaded := bindings.unloaded()) else []
    for server in sorted(bindings.tools.servers):
        try:
            bindings.tools.get(f"{server}.")  # Any name under it makes a server list its tools.
        except LatticeError as error:
            problems.append(bindings.without_secrets(f"`{server}`: {error.message}"))
    return Catalogue(
        workflow_schema=source_schema(),
        tools=[_offered(name, each.signature) for name, each in sorted(bindings.tools.items())],
        agents=[_offered(name, each.signature) for name, each in sorted(bindings.agents.items())],
        assignees=bindings.people.current().names,
        problems=problems,
    )


def _offered(name: str, signature: Signature) -> Offered:
    return Offered(name=name, **signature.model_dump(exclude={"max_nanos"}))
