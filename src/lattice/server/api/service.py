"""What the routes share: the engine, the project, and threads for slow work."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from lattice.compiler import Workflow
from lattice.lir.diagnostics import CheckError
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.activity import Activity
from lattice.runtime.reading.steps import RecentTrees
from lattice.runtime.setup.checking import Runnable
from lattice.server.api.access import Role
from lattice.server.api.background import Background
from lattice.server.api.project import ProjectFolder
from lattice.server.editing.files import read_workflow

Result = TypeVar("Result")

_JOBS_AT_ONCE = 8


class Service:
    def __init__(self, project: ProjectFolder, new_engine: Callable[[], Engine]) -> None:
        self.project = project
        self.engine = new_engine()
        self.closing = asyncio.Event()
        self.background = Background(self.engine, self.closing)
        self.streams = 0
        self.trees = RecentTrees()
        self.activity = Activity()
        self.activity_turn = asyncio.Lock()
        self.draft_turn = asyncio.Lock()
        self._new_engine = new_engine
        self._editor = ThreadPoolExecutor(1, "lattice-edit")
        self._checker = ThreadPoolExecutor(1, "lattice-check")
        self._workers = ThreadPoolExecutor(_JOBS_AT_ONCE, "lattice-job")
        self._next_checks: dict[Path, Future[tuple[Workflow, Runnable]]] = {}

    async def open(self) -> None:
        """A fault in lattice.toml stops the server now, and not each request later."""
        bindings = await self.in_checker(lambda: self.engine.bindings)
        if bindings.folder in self.project.root.parents:  # A CALL could reach all that is under it.
            bindings.folder = self.project.root
        self.engine.start_clock()
        self.background.resume_all()

    async def in_checker(self, job: Callable[[], Result]) -> Result:
        """Tools and models are set up on first use, so only this one thread may look them up."""
        return await asyncio.wrap_future(self._checker.submit(job))

    async def in_editor(self, job: Callable[[], Result]) -> Result:
        """Not the checker's thread, so that no edit waits for a proof."""
        return await asyncio.wrap_future(self._editor.submit(job))

    async def safe_workflow(self, name: str) -> tuple[Workflow, Runnable]:
        """The workflow in this file, with its callees and examples, as they are now.

        Requests share a check that has yet to begin. So a crowd costs few checks, and nobody
        gets one from before an edit.
        """
        path = self.project.existing(name)

        def check() -> tuple[Workflow, Runnable]:
            read_workflow(path)  # Diagnostics quote the file, which might be one of secrets.
            try:
                workflow = Workflow.load(path)
                return workflow, self.engine.check(workflow).runnable()
            except CheckError as error:
                error.message = error.message.replace(f"{self.project.root}{os.sep}", "")
                raise

        shared = self._next_checks.get(path)
        if shared is None or shared.running() or shared.done():
            shared = self._next_checks[path] = self._checker.submit(check)
        return await asyncio.shield(asyncio.wrap_future(shared))

    async def runnable(self, name: str) -> Runnable:
        return (await self.safe_workflow(name))[1]

    async def aside(self, job: Callable[[Engine], Result]) -> Result:
        """Do a long job in a thread, with an engine and a journal connection of its own.

        The job must not drive runs.
        """

        async def hosted() -> Result:
            async with aclosing(self._new_engine()) as engine:
                return job(engine)

        return await asyncio.wrap_future(self._workers.submit(lambda: asyncio.run(hosted())))

    async def aclose(self) -> None:
        self.closing.set()
        for threads in (self._checker, self._editor, self._workers):
            threads.shutdown(wait=False, cancel_futures=True)
        await self.background.aclose()
        await self.engine.aclose()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _role(request: Request) -> Role:
    role: Role = request.state.role
    return role


Served = Annotated[Service, Depends(_service)]
Caller = Annotated[Role, Depends(_role)]
