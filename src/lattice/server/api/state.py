"""What the routes share: the service, the project, and threads for slow work."""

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
from lattice.runtime.reading.steps import RecentTrees
from lattice.server.api.access import Identity
from lattice.server.api.indexing import Indexer
from lattice.server.api.project import ProjectFolder
from lattice.server.editing.checker import CheckerPool
from lattice.server.editing.files import read_workflow
from lattice.server.teaching.sessions import Sessions
from lattice.service import Runnable, Service
from lattice.service.arrivals import Arrivals

Result = TypeVar("Result")

_JOBS_AT_ONCE = 8


class ServerState:
    """One server's service and project folder, with the caches and threads that routes share."""

    def __init__(self, project: ProjectFolder, new_service: Callable[[], Service]) -> None:
        self.project = project
        self.service = new_service()
        self.background = self.service.background
        self.closing = self.background.closing
        self.streams = 0
        self.trees = RecentTrees()
        self.teaching = Sessions(self.service)
        self.indexer = Indexer(self.service, self.in_thread)
        self._idle_work: asyncio.Task[None] | None = None
        self.draft_checkers = CheckerPool()
        self.learning_turn = asyncio.Lock()
        self._new_service = new_service
        self._editor = ThreadPoolExecutor(1, "lattice-edit")
        self._checker = ThreadPoolExecutor(1, "lattice-check")
        self._workers = ThreadPoolExecutor(_JOBS_AT_ONCE, "lattice-job")
        self._next_checks: dict[Path, Future[tuple[Workflow, Runnable]]] = {}

    async def open(self) -> None:
        """Load lattice.toml, so that a fault in it stops the server now, and start work."""
        bindings = await self.in_checker(lambda: self.service.workflows.bindings)
        if bindings.folder in self.project.root.parents:  # A CALL could reach all that is under it.
            bindings.folder = self.project.root
        self.service.triggers.start(self)
        self.service.start_clock()
        self.background.resume_all()
        self.background.repeat(self.background.take_over_woken)
        self.background.repeat(self.service.people.revoke_departed)
        self._idle_work = asyncio.create_task(self.indexer.keep_up())

    async def in_checker(self, job: Callable[[], Result]) -> Result:
        """Do a job in the one thread that may look up tools and models, which load on first use."""
        return await asyncio.wrap_future(self._checker.submit(job))

    async def in_editor(self, job: Callable[[], Result]) -> Result:
        """Do a job in the editing thread, where no edit waits for a proof."""
        return await asyncio.wrap_future(self._editor.submit(job))

    async def safe_workflow(self, name: str) -> tuple[Workflow, Runnable]:
        """Load and check the workflow in this file, with its callees and examples, as they are now.

        Requests share a check that has yet to begin. So a crowd costs few checks, and nobody
        gets one from before an edit.
        """
        path = self.project.existing(name)

        def check() -> tuple[Workflow, Runnable]:
            read_workflow(path)  # Diagnostics quote the file, which might be one of secrets.
            try:
                workflow = Workflow.load(path)
                return workflow, self.service.workflows.check(workflow).runnable()
            except CheckError as error:
                error.message = error.message.replace(f"{self.project.root}{os.sep}", "")
                raise

        shared = self._next_checks.get(path)
        if shared is None or shared.running() or shared.done():
            shared = self._next_checks[path] = self._checker.submit(check)
        return await asyncio.shield(asyncio.wrap_future(shared))

    async def runnable(self, name: str) -> Runnable:
        return (await self.safe_workflow(name))[1]

    async def in_thread(self, job: Callable[[Service], Result]) -> Result:
        """Do a long job in a thread, with a service and a journal connection of its own.

        The job must not drive runs.
        """

        async def hosted() -> Result:
            async with aclosing(self._new_service()) as service:
                return job(service)

        return await asyncio.wrap_future(self._workers.submit(lambda: asyncio.run(hosted())))

    async def with_arrivals(self, job: Callable[[Arrivals], Result]) -> Result:
        """Store a trigger's batch in a thread."""
        return await self.in_thread(lambda service: job(service.arrivals))

    async def aclose(self) -> None:
        self.closing.set()
        if self._idle_work:
            self._idle_work.cancel()
        await self.service.triggers.aclose()  # They use the threads.
        for threads in (self._checker, self._editor, self._workers):
            threads.shutdown(wait=False, cancel_futures=True)
        await self.draft_checkers.aclose()
        await self.service.aclose()


async def _server(request: Request) -> ServerState:
    server: ServerState = request.app.state.server
    return server


async def _caller(request: Request) -> Identity:
    caller: Identity = request.state.caller
    return caller


Server = Annotated[ServerState, Depends(_server)]
Caller = Annotated[Identity, Depends(_caller)]
