"""Turns a request into a run. Every run, however it is asked for, is stored by `admit`."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from lattice.contracts.events import StepEnded
from lattice.contracts.journal import Journal
from lattice.contracts.ledger import Origin
from lattice.contracts.outcomes import Outcome
from lattice.contracts.runs import RunRecord
from lattice.interpreter.scope import Scope
from lattice.interpreter.tool_op import key_text
from lattice.lir.errors import JournalError, UsageError
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.python_rules import PYTHON_TYPE
from lattice.lir.schema import summarise, with_defaults
from lattice.lir.values import Json, json_fault
from lattice.runtime.actions.caps import NO_CAPS, Caps
from lattice.runtime.actions.keys import holder_of_key
from lattice.runtime.actions.reopening import RunIsBusy, reopen
from lattice.runtime.driving.driver import facts_of
from lattice.runtime.driving.engine import Engine, new_id
from lattice.runtime.driving.log import RunLog
from lattice.runtime.ledger.origins import needs_origin, origin_of_row
from lattice.runtime.reading.history import History
from lattice.runtime.reading.runs import INVALID_INPUT
from lattice.runtime.setup.checking import Runnable


@dataclass(frozen=True)
class FromFile:
    """The input is a row of a file, or a whole document. It repeats no earlier call."""

    where: str
    error: str | None = None
    """Why the row could not be read. It is stored as a failed run, so that it fails alone."""
    batch_id: str | None = None
    cells: Mapping[str, Json] = field(default_factory=dict)
    content_hash: str | None = None
    """Of the bytes, if it is a document."""
    again: int = 0
    """As in `Origin`."""
    answered: Mapping[str, StepEnded] = field(default_factory=dict)
    """The endings of the steps whose answers are known, and which it is not to run."""
    unanswerable: Mapping[str, str] = field(default_factory=dict)
    """As in `Origin`."""


@dataclass(frozen=True)
class FromFork:
    """The run continues part of an earlier one, whose input was admitted before."""

    run_id: str
    inherited: Mapping[str, StepEnded]
    """The endings of the steps that it is not to run again."""
    allow_effects: bool
    origin: Origin
    key: str | None
    batch_id: str | None = None
    """The batch whose caps and cancelling hold for it."""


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
    carries_on: bool = False
    """The earlier run has the request's key and failed, so `launch` tries it again."""

    @property
    def is_new(self) -> bool:
        return self.log is not None


def admit(engine: Engine, request: RunRequest) -> Admission:
    """Store the requested run, unless an earlier one has its chosen id or its workflow's key."""
    request.caps.require_prices(request.runnable)
    prepare_to_admit(engine, request.runnable)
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


def prepare_to_admit(engine: Engine, runnable: Runnable) -> None:
    """Do what must not be rolled back. Call it before any transaction that is to hold `admit`."""
    if needs_origin(runnable.program):
        engine.ledger.salts.of_runs()


def launch(engine: Engine, admission: Admission) -> str:
    """Drive a new run in the background, once `admit` has been committed. Return the run's id."""
    log, request = admission.log, admission.request
    if log is not None and log.run.status == "running":
        has_past = isinstance(request.origin, FromFork)
        history = History(engine.journal.runs.events(admission.run_id)) if has_past else History()
        engine.drive(request.runnable, log, history)
    elif admission.carries_on and (failed := engine.journal.runs.get(admission.run_id)):
        with suppress(RunIsBusy):
            reopen(engine, failed, True, request.caps)
    return admission.run_id


def run_with_id(journal: Journal, chosen: ChosenId) -> str | None:
    """Return the id if a run has it. Raise if its key started a run with other content."""
    found = journal.runs.starting_with(chosen.key, 2)
    if found and str(chosen) not in found:
        raise key_reused(found[0])
    return str(chosen) if found else None


def key_reused(started: str) -> UsageError:
    problem = f"this Idempotency-Key started {started}, with another body"
    return UsageError(problem, fix="give each new request a new key", code="key_reused")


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
        case FromFork() as fork:
            run.forked_from, run.allow_effects = fork.run_id, fork.allow_effects
            run.origin, run.key, run.batch_id = fork.origin, fork.key, fork.batch_id
        case FromTrial(batch_id=batch_id):
            run.batch_id, run.allow_effects = batch_id, False
    return run


def input_problem(request: RunRequest) -> str | None:
    """Return why the workflow would refuse the request's input, without storing a failed run."""
    return _prepare_input(new_run(request), request.runnable)


def _store(engine: Engine, request: RunRequest) -> Admission:
    runnable, origin, run = request.runnable, request.origin, new_run(request)
    if isinstance(origin, FromFork | FromTrial):  # Already validated, and not held to the key.
        inherited = origin.inherited if isinstance(origin, FromFork) else None
        return Admission(run.run_id, request, engine.add(runnable, run, inherited=inherited))
    if problem := (origin and origin.error) or _prepare_input(run, runnable):
        run.input = None if json_fault(run.input) else run.input
        refusal = Outcome.failed(INVALID_INPUT, f"{origin.where}: {problem}" if origin else problem)
        return Admission(run.run_id, request, engine.add(runnable, run, refusal))
    if origin and needs_origin(runnable.program):
        alone = origin_of_row(engine.ledger, run.run_id, origin.cells, origin.content_hash)
        source, unanswerable = origin.batch_id or run.run_id, origin.unanswerable or None
        run.origin = replace(alone, source=source, again=origin.again, unanswerable=unanswerable)
    elif request.chosen_id and needs_origin(runnable.program):
        run.origin = Origin(run.run_id, run.run_id, chosen_key=request.chosen_id.key)
        if engine.ledger.has_acted(request.chosen_id.key):
            problem = "this Idempotency-Key started a run which acted and has been pruned"
            raise UsageError(problem, fix="give each new request a new key", code="key_reused")
    with engine.journal.transaction():
        holder = holder_of_key(engine, run)
        if isinstance(holder, RunRecord):
            return Admission(holder.run_id, request, carries_on=holder.status == "failed")
        if holder is not None:
            run.key = None
        answered = origin.answered if origin and holder is None else None
        return Admission(run.run_id, request, engine.add(runnable, run, holder, answered))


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
            scope = Scope(program.graph, run.input, facts_of(run), None, None)
            run.key = key_text(scope.evaluate(program.key))
        except EvaluationError as error:
            return f"the workflow's key `{program.key.text}` has no value: {error.message}"
    return None


def _lower(*caps: int | None) -> int | None:
    return min((cap for cap in caps if cap is not None), default=None)
