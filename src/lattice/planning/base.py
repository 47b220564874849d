"""The base class of `Planner`, `Verifier` and `Executor`: their service and their rules."""

import inspect
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Self, TypedDict, Unpack

from lattice.api import FilePath, Runtime, service_of
from lattice.contracts.agents import BaseAgent
from lattice.lir.errors import UsageError, suggest
from lattice.planning.rules import AnyPolicy, Rules
from lattice.service import (
    Agents,
    Models,
    Service,
    Tools,
)


class Setup(TypedDict, total=False):
    """The keyword arguments of `Runtime`, and the policies and budget for plans."""

    config: FilePath | None
    models: Models | None
    tools: Tools
    agents: Agents
    journal: FilePath | None
    policies: Iterable[AnyPolicy]
    budget: Mapping[str, float] | None


class PlanningBase:
    """Gives access to a service: the given `runtime`'s, or one that it opens for itself."""

    def __init__(self, runtime: Runtime | None = None, **setup: Unpack[Setup]) -> None:
        for name in setup.keys() - Setup.__annotations__.keys():
            problem = f"{type(self).__name__} has no argument `{name}`"
            raise UsageError(problem, fix=suggest(name, _keywords_of(type(self))))
        if runtime is not None and not isinstance(runtime, Runtime):
            problem = f"a Runtime is wanted first, not a {type(runtime).__name__}"
            raise UsageError(problem, fix="name the argument, as in `agents=` or `config=`")
        if runtime is not None and (own := setup.keys() - {"policies", "budget"}):
            problem = f"the runtime has its own `{min(own)}`"
            raise UsageError(problem, fix="pass it to `Runtime` instead")
        self._rules = Rules.of(setup.get("policies", ()), setup.get("budget"))
        self._setup = setup
        tools, agents = setup.get("tools", ()), setup.get("agents", ())
        if callable(tools) or isinstance(agents, BaseAgent):
            raise UsageError("tools and agents are given in a list", fix="write `agents=[agent]`")
        self._tools = tools if isinstance(tools, Mapping) else list(tools)
        self._agents = agents if isinstance(agents, Mapping) else list(agents)
        self._service = None if runtime is None else service_of(runtime)
        self._users = int(runtime is not None)

    async def __aenter__(self) -> Self:
        if self._service is None:
            self._service = Service.open(
                self._setup.get("config"),
                journal=self._setup.get("journal"),
                models=self._setup.get("models"),
                tools=self._tools,
                agents=self._agents,
            )
            self._opened(self._service)
        self._users += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self._users -= 1
        if not self._users and (service := self._service):
            self._service = None
            await service.aclose()

    def _opened(self, service: Service) -> None:
        """Set up a service that this object has just opened for itself."""

    @asynccontextmanager
    async def _using(self) -> AsyncIterator[Service]:
        async with self:
            assert self._service is not None
            yield self._service


def _keywords_of(kind: type[PlanningBase]) -> list[str]:
    own = inspect.signature(kind).parameters.values()
    return [*(each.name for each in own if each.kind != each.VAR_KEYWORD), *Setup.__annotations__]
