"""Turns an input into a run: validated, matched against the workflow's key, and capped."""

import time
from dataclasses import dataclass
from typing import Self

from lattice.contracts.journal import BatchRecord, RunRecord
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.scope import Scope
from lattice.interpreter.tool_op import key_text
from lattice.lir.errors import UsageError
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.schema import summarise, with_defaults
from lattice.lir.values import Json, json_fault, to_nanos
from lattice.runtime.driving.budget import require_price
from lattice.runtime.driving.driver import facts_of
from lattice.runtime.driving.engine import Engine, new_id
from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.history import History
from lattice.runtime.setup.checking import Runnable

INVALID_INPUT = "invalid_input"

_HIGHEST_CAP = 10**9


@dataclass(frozen=True)
class Caps:
    nanos: int | None = None
    tokens: int | None = None

    @classmethod
    def of(cls, max_usd: float | None, max_tokens: int | None) -> Self:
        if not all(cap is None or 0 <= cap <= _HIGHEST_CAP for cap in (max_usd, max_tokens)):
            raise UsageError(f"a cap must be a number from 0 to {_HIGHEST_CAP:,}")
        return cls(None if max_usd is None else to_nanos(max_usd), max_tokens)

    def apply_to(self, capped: RunRecord | BatchRecord) -> None:
        capped.max_nanos = capped.max_nanos if self.nanos is None else self.nanos
        capped.max_tokens = capped.max_tokens if self.tokens is None else self.tokens

    def require_prices(self, runnable: Runnable) -> None:
        if self.nanos is not None:
            for name in runnable.model_classes():
                require_price(runnable.bindings.model(name).profile)


NO_CAPS = Caps()


def new_run(runnable: Runnable, given: Json, caps: Caps = NO_CAPS) -> RunRecord:
    program, budget = runnable.program, runnable.program.budget
    return RunRecord(
        run_id=new_id("run"),
        workflow=program.name,
        program=program.hash,
        input=given,
        started_at=time.time(),
        config=runnable.config,
        max_nanos=_lower(caps.nanos, budget.nanos if budget else None),
        max_tokens=_lower(caps.tokens, budget.tokens if budget else None),
    )


def admit(
    engine: Engine, runnable: Runnable, run: RunRecord, where: str = "", problem: str | None = None
) -> RunLog | str:
    """Store the run, or give the id of the earlier one that has its key.

    An input with a problem is stored too, as a failed run, so that a bad row fails alone.
    """
    if problem := problem or _problem_with(run, runnable):
        run.input = None if json_fault(run.input) else run.input
        refusal = Outcome.failed(INVALID_INPUT, f"{where}: {problem}" if where else problem)
        return engine.add(runnable, run, refusal)
    with engine.journal.transaction():
        if run.key is not None and (earlier := engine.journal.runs.with_key(run.workflow, run.key)):
            return earlier.run_id
        return engine.add(runnable, run)


def set_going(engine: Engine, runnable: Runnable, admitted: RunLog | str) -> str:
    """Drive what `admit` stored, once that is committed. Returns the run's id."""
    if isinstance(admitted, str):
        return admitted
    if admitted.run.status == "running":
        engine.drive(runnable, admitted, History())
    return admitted.run.run_id


def _problem_with(run: RunRecord, runnable: Runnable) -> str | None:
    program = runnable.program
    run.input = with_defaults(run.input, program.input)
    if violations := program.validator.violations(run.input):
        return summarise(violations)
    if program.key is not None:
        try:
            scope = Scope(program.graph, run.input, facts_of(run), None, None)
            run.key = key_text(scope.evaluate(program.key))
        except EvaluationError as error:
            return f"the workflow's key `{program.key.text}` has no value: {error.message}"
    return None


def _lower(*caps: int | None) -> int | None:
    return min((cap for cap in caps if cap is not None), default=None)
