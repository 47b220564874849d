"""Runs a plan as an ordinary run of its workflow."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Unpack

from lattice.api import Runtime, id_of
from lattice.lir.errors import ConfigError, UsageError
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.planning import skills
from lattice.planning.base import PlanningBase, Setup
from lattice.planning.plan import Plan
from lattice.planning.rules import Rules
from lattice.planning.verifier import prove
from lattice.service import (
    Caps,
    Run,
    RunRequest,
    Service,
)
from lattice.service.runs import fresh_id


@dataclass(frozen=True, kw_only=True)
class Execution(Run):
    """The run of a plan."""

    steps: dict[str, str]
    """How each step ended: `ok`, `unsure`, `failed` or `skipped`; or `unfinished`."""
    results: dict[str, Json]
    """Those of the steps that ended ok, whatever became of the run."""


class Executor(PlanningBase):
    """Proves a `Plan` and runs it, in the journal like any other run."""

    def __init__(
        self,
        runtime: Runtime | None = None,
        *,
        concurrency: int | None = None,
        timeout: float | str | None = None,
        retry: Mapping[str, Json] | None = None,
        **setup: Unpack[Setup],
    ) -> None:
        """`timeout` and `retry` are for the steps that have none of their own."""
        super().__init__(runtime, **setup)
        self._concurrency, self._timeout, self._retry = concurrency, timeout, retry

    async def execute(
        self, plan: Plan, *, max_usd: float | None = None, max_tokens: int | None = None
    ) -> Execution:
        """Run it until it ends or must wait. A plan that is not safe raises instead."""
        async with self._using() as service:
            caps = Caps.of(max_usd, max_tokens)
            run_id = await begin(service, plan, self._rules, caps, self._limited(plan))
            return await conclude(service, await service.runs.wait(run_id))

    async def start(
        self, plan: Plan, *, max_usd: float | None = None, max_tokens: int | None = None
    ) -> Execution:
        """Return as soon as the run is in the journal. `resume` waits for it."""
        if (service := self._service) is None:
            fix = "call it inside `async with Executor(…) as executor`"
            raise UsageError("`start` needs an executor that stays open", fix=fix)
        caps = Caps.of(max_usd, max_tokens)
        run_id = await begin(service, plan, self._rules, caps, self._limited(plan))
        await service.storage.sync()
        return await self.get(run_id)

    async def get(self, run: Run | str) -> Execution:
        async with self._using() as service:
            return _view(service, service.runs.get(id_of(run)))

    async def resume(
        self,
        run: Run | str,
        *,
        failed: bool = False,
        max_usd: float | None = None,
        max_tokens: int | None = None,
    ) -> Execution:
        """Carry on after the last finished step. With `failed`, try the failed steps again."""
        async with self._using() as service:
            caps = Caps.of(max_usd, max_tokens)
            resumed = await service.recovery.resume(id_of(run), failed=failed, caps=caps)
            return await conclude(service, resumed)

    async def cancel(self, run: Run | str) -> Execution:
        async with self._using() as service:
            return _view(service, await service.recovery.cancel(id_of(run)))

    def _opened(self, service: Service) -> None:
        service.start_clock()

    def _limited(self, plan: Plan) -> Plan:
        plan = self._rules.applied_to(plan)
        steps = [
            step.replace(
                timeout=self._timeout if step.timeout is None else step.timeout,
                retry=self._retry if step.retry is None else step.retry,
            )
            for step in plan.steps
        ]
        limits = [each for each in (plan.concurrency, self._concurrency) if each is not None]
        return plan.replace(steps=steps, concurrency=min(limits, default=None))


async def begin(
    service: Service, plan: Plan, rules: Rules, caps: Caps, limited: Plan | None = None
) -> str:
    """Start a plan's run, as `limited` by an executor's settings, which a skill must not keep."""
    runnable = prove(service, limited or plan, rules).runnable()
    caps.require_prices(runnable)
    chosen = fresh_id()
    await skills.propose(service, plan, str(chosen))
    return service.runs.start(RunRequest(runnable, {}, caps, chosen_id=chosen))[0]


async def conclude(service: Service, run: Run) -> Execution:
    """Keep a plan that has completed as a skill, and return its run with its steps' results."""
    if run.status == "completed":
        with suppress(ConfigError):  # Memory is out of reach. The next recall confirms it.
            await skills.confirm(service, _program_of(service, run).description)
    return _view(service, run)


def _program_of(service: Service, run: Run) -> Program:
    return service.workflows.program(service.runs.record(run.run_id).program)


def _view(service: Service, run: Run) -> Execution:
    history = service.runs.history(run.run_id)
    names = _program_of(service, run).graph.output_schema.get("properties", ())
    outcomes = {name: history.outcome(name) for name in names}
    return Execution(
        **vars(run),
        steps={name: each.ending if each else "unfinished" for name, each in outcomes.items()},
        results={name: o.value for name, o in outcomes.items() if o and o.ending == "ok"},
    )
