"""Runs a plan as an ordinary run of its workflow."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Unpack

from lattice.contracts.journal import RunRecord
from lattice.lir.errors import ConfigError, UsageError
from lattice.lir.values import Json
from lattice.planning import skills
from lattice.planning.base import InRuntime, Setup
from lattice.planning.plan import Plan
from lattice.planning.rules import Rules
from lattice.planning.verifier import prove
from lattice.runtime.actions import recovery
from lattice.runtime.actions.starting import Caps, admit, new_run, set_going
from lattice.runtime.api import Runtime
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.history import History
from lattice.runtime.reading.runs import Run, find_run, run_of


@dataclass(frozen=True, kw_only=True)
class Execution(Run):
    """The run of a plan."""

    steps: dict[str, str]
    """How each step ended: `ok`, `unsure`, `failed` or `skipped`; or `unfinished`."""
    results: dict[str, Json]
    """Those of the steps that ended ok, whatever became of the run."""


class Executor(InRuntime):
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
        async with self._using() as engine:
            caps = Caps.of(max_usd, max_tokens)
            run_id = await begin(engine, plan, self._rules, caps, self._limited(plan))
            return await conclude(engine, await engine.settled(run_id))

    async def start(
        self, plan: Plan, *, max_usd: float | None = None, max_tokens: int | None = None
    ) -> Execution:
        """Return as soon as the run is in the journal. `resume` waits for it."""
        if (engine := self._engine) is None:
            fix = "call it inside `async with Executor(…) as executor`"
            raise UsageError("`start` needs an executor that stays open", fix=fix)
        caps = Caps.of(max_usd, max_tokens)
        run_id = await begin(engine, plan, self._rules, caps, self._limited(plan))
        await engine.recorder.sync()
        return await self.get(run_id)

    async def get(self, run: Run | str) -> Execution:
        async with self._using() as engine:
            return _view(engine, _find(engine, run))

    async def resume(
        self,
        run: Run | str,
        *,
        failed: bool = False,
        max_usd: float | None = None,
        max_tokens: int | None = None,
    ) -> Execution:
        """Carry on after the last finished step. With `failed`, try the failed steps again."""
        async with self._using() as engine:
            caps = Caps.of(max_usd, max_tokens)
            record = await recovery.resume(engine, _find(engine, run), failed=failed, caps=caps)
            return await conclude(engine, record)

    async def cancel(self, run: Run | str) -> Execution:
        async with self._using() as engine:
            return _view(engine, await recovery.cancel(engine, _find(engine, run)))

    def _opened(self, engine: Engine) -> None:
        engine.start_clock()

    def _limited(self, plan: Plan) -> Plan:
        plan = self._rules.binding(plan)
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
    engine: Engine, plan: Plan, rules: Rules, caps: Caps, limited: Plan | None = None
) -> str:
    """`limited` is the plan under one executor's settings, which a skill must not keep."""
    runnable = prove(engine, limited or plan, rules).runnable()
    caps.require_prices(runnable)
    run = new_run(runnable, {}, caps)
    await skills.put_on_trial(engine, plan, run.run_id)
    return set_going(engine, runnable, admit(engine, runnable, run))


async def conclude(engine: Engine, record: RunRecord) -> Execution:
    if record.status == "completed":
        with suppress(ConfigError):  # Memory is out of reach. The next recall confirms it.
            await skills.confirm(engine, engine.program(record.program).description)
    return _view(engine, record)


def _find(engine: Engine, run: Run | str) -> RunRecord:
    return find_run(engine.journal, run if isinstance(run, str) else run.run_id)


def _view(engine: Engine, record: RunRecord) -> Execution:
    history = History(engine.journal.runs.events(record.run_id))
    names = engine.program(record.program).graph.output_schema.get("properties", ())
    outcomes = {name: history.outcome(name) for name in names}
    return Execution(
        **vars(run_of(record, engine.journal)),
        steps={name: each.ending if each else "unfinished" for name, each in outcomes.items()},
        results={name: o.value for name, o in outcomes.items() if o and o.ending == "ok"},
    )
