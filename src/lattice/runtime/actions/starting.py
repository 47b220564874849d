"""Turns a request into a run. Every run, however it is asked for, is stored by `admit`."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from lattice.contracts.events import StepEnded
from lattice.contracts.journal import BatchRecord, Journal, RunRecord
from lattice.contracts.outcomes import Outcome
from lattice.interpreter.scope import Scope
from lattice.interpreter.tool_op import key_text
from lattice.lir.errors import JournalError, UsageError
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.program import Program
from lattice.lir.python_rules import PYTHON_TYPE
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
    """The most that a run or a batch may spend, in billionths of a dollar and in tokens."""

    nanos: int | None = None
    tokens: int | None = None

    @classmethod
    def of(cls, max_usd: float | None, max_tokens: int | None) -> Self:
        if not all(cap is None or 0 <= cap <= _HIGHEST_CAP for cap in (max_usd, max_tokens)):
            raise UsageError(f"a cap must be a number from 0 to {_HIGHEST_CAP:,}")
        return cls(None if max_usd is None else to_nanos(max_usd), max_tokens)

    def apply_to(self, capped: RunRecord | BatchRecord) -> None:
        """Replace the record's caps with those that are set here."""
        capped.max_nanos = capped.max_nanos if self.nanos is None else self.nanos
        capped.max_tokens = capped.max_tokens if self.tokens is None else self.tokens

    def require_prices(self, runnable: Runnable) -> None:
        """Raise if dollars are capped and one of the workflow's models has no known price."""
        if self.nanos is not None:
            for name in runnable.model_classes():
                require_price(runnable.bindings.model(name).profile)


NO_CAPS = Caps()


@dataclass(frozen=True)
class FromFile:
    """The input is a row of a file, or a whole document."""

    where: str
    error: str | None = None
    """Why the row could not be read. It is stored as a failed run, so that it fails alone."""
    batch_id: str | None = None


@dataclass(frozen=True)
class FromFork:
    """The run continues part of an earlier one, whose input was admitted before."""

    run_id: str
    inherited: Mapping[str, StepEnded]
    """The endings of the steps that it is not to run again."""
    allow_effects: bool


@dataclass(frozen=True)
class FromTrial:
    """The input is a labelled row that is run to be scored. It may change nothing."""

    batch_id: str


@dataclass(frozen=True)
class ChosenId:
    """A run's id that the caller made in advance, so that asking twice starts one run."""

    key: str
    content: str = ""
    """A hash of what was asked, if asking for something else under the same key is an error."""

    def __str__(self) -> str:
        return self.key + self.content


@dataclass(frozen=True)
class RunRequest:
    """All that is needed to start a run."""

    runnable: Runnable
    input: Json
    caps: Caps = NO_CAPS
    origin: FromFile | FromFork | FromTrial | None = None
    """None for an input that was given singly."""
    chosen_id: ChosenId | None = None


@dataclass(frozen=True)
class Admission:
    """The run that a request got: a new one, stored but not yet launched, or an earlier one."""

    run_id: str
    request: RunRequest
    log: RunLog | None = None

    @property
    def is_new(self) -> bool:
        return self.log is not None


def admit(engine: Engine, request: RunRequest) -> Admission:
    """Store the requested run, unless an earlier one has its chosen id or its workflow's key."""
    request.caps.require_prices(request.runnable)
    if (chosen := request.chosen_id) is None:
        return _store(engine, request)
    try:
        with engine.journal.transaction():
            earlier = run_with_id(engine.journal, chosen)
            return Admission(earlier, request) if earlier else _store(engine, request)
    except JournalError:  # Another process may have stored it just now.
        if (earlier := run_with_id(engine.journal, chosen)) is None:
            raise
        return Admission(earlier, request)


def launch(engine: Engine, admission: Admission) -> str:
    """Drive a new run in the background, once `admit` has been committed. Return the run's id."""
    log, request = admission.log, admission.request
    if log is not None and log.run.status == "running":
        has_past = isinstance(request.origin, FromFork)
        history = History(engine.journal.runs.events(admission.run_id)) if has_past else History()
        engine.drive(request.runnable, log, history)
    return admission.run_id


def run_with_id(journal: Journal, chosen: ChosenId) -> str | None:
    """Return the id if a run has it. Raise if its key started a run with other content."""
    found = journal.runs.starting_with(chosen.key, 2)
    if found and str(chosen) not in found:
        problem = f"this Idempotency-Key started {found[0]}, with another body"
        raise UsageError(problem, fix="give each new request a new key", code="key_reused")
    return str(chosen) if found else None


def new_run(request: RunRequest) -> RunRecord:
    """Build the record of a run that has yet to be stored."""
    program, caps = request.runnable.program, request.caps
    budget = program.budget
    run = RunRecord(
        run_id=str(request.chosen_id or new_id("run")),
        workflow=program.name,
        program=program.hash,
        input=request.input,
        started_at=time.time(),
        config=request.runnable.config,
        max_nanos=_lower(caps.nanos, budget.nanos if budget else None),
        max_tokens=_lower(caps.tokens, budget.tokens if budget else None),
    )
    match request.origin:
        case FromFile(batch_id=batch_id):
            run.batch_id = batch_id
        case FromFork(run_id=original, allow_effects=allow_effects):
            run.forked_from, run.allow_effects = original, allow_effects
        case FromTrial(batch_id=batch_id):
            run.batch_id, run.allow_effects = batch_id, False
    return run


def _store(engine: Engine, request: RunRequest) -> Admission:
    runnable, origin, run = request.runnable, request.origin, new_run(request)
    if isinstance(origin, FromFork | FromTrial):  # Already validated, and not held to the key.
        inherited = origin.inherited if isinstance(origin, FromFork) else None
        return Admission(run.run_id, request, engine.add(runnable, run, inherited=inherited))
    if problem := (origin and origin.error) or _prepare_input(run, runnable):
        run.input = None if json_fault(run.input) else run.input
        refusal = Outcome.failed(INVALID_INPUT, f"{origin.where}: {problem}" if origin else problem)
        return Admission(run.run_id, request, engine.add(runnable, run, refusal))
    with engine.journal.transaction():
        if run.key is not None and (earlier := engine.journal.runs.with_key(run.workflow, run.key)):
            return Admission(earlier.run_id, request)
        return Admission(run.run_id, request, engine.add(runnable, run))


def _prepare_input(run: RunRecord, runnable: Runnable) -> str | None:
    """Fill in the input's defaults and the run's key. Return what is wrong, if anything is."""
    program = runnable.program
    run.input = with_defaults(run.input, program.input)
    if violations := program.validator.violations(run.input):
        return summarise(violations)
    python_type = program.input.get(PYTHON_TYPE)
    if python_type and (violations := runnable.python_rules(python_type).violations(run.input)):
        return summarise(violations)
    if program.key is not None:
        try:
            run.key = key_of(run, program)
        except EvaluationError as error:
            return f"the workflow's key `{program.key.text}` has no value: {error.message}"
    return None


def key_of(run: RunRecord, program: Program) -> str | None:
    """Return the workflow's key for the run's input. Raises EvaluationError if it has no value."""
    scope = Scope(program.graph, run.input, facts_of(run), None, None)
    return None if program.key is None else key_text(scope.evaluate(program.key))


def _lower(*caps: int | None) -> int | None:
    return min((cap for cap in caps if cap is not None), default=None)
