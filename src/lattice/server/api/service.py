"""What the routes share: the engine, the project, and threads for slow work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from lattice.compiler import Workflow
from lattice.runtime.checking import Checked, Runnable
from lattice.runtime.engine import Engine
from lattice.server.api.access import Role
from lattice.server.api.project import ProjectFolder

Result = TypeVar("Result")

_JOBS_AT_ONCE = 4


class Service:
    def __init__(self, project: ProjectFolder, new_engine: Callable[[], Engine]) -> None:
        self.project = project
        self.engine = new_engine()
        self.closing = asyncio.Event()
        self._new_engine = new_engine
        self._checker = ThreadPoolExecutor(1, "lattice-check")
        self._workers = ThreadPoolExecutor(_JOBS_AT_ONCE, "lattice-job")

    async def check(self, load: Callable[[], Workflow]) -> Checked:
        """Loads, compiles and proves in a thread. Loading may raise `CheckError`."""
        return await asyncio.wrap_future(self._checker.submit(lambda: self.engine.check(load())))

    async def runnable(self, name: str) -> Runnable:
        """The workflow in this file, as it is now."""
        path: Path = self.project.existing(name)
        return (await self.check(lambda: Workflow.load(path))).runnable()

    def carry_on(self, run_id: str) -> None:
        """Take a run as far as it will go, in the background."""
        self.engine.take_up(run_id)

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
        for threads in (self._checker, self._workers):
            threads.shutdown(wait=False, cancel_futures=True)
        await self.engine.aclose()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _role(request: Request) -> Role:
    role: Role = request.state.role
    return role


Served = Annotated[Service, Depends(_service)]
Caller = Annotated[Role, Depends(_role)]
