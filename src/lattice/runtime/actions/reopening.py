"""Resumes a stored run, and decides whether one that failed may be tried again."""

from lattice.contracts.events import RunReopened
from lattice.contracts.journal import FINISHED, Journal, RunRecord
from lattice.lir.errors import LatticeError
from lattice.runtime.actions.repeats import Repeats
from lattice.runtime.actions.starting import INVALID_INPUT, NO_CAPS, Caps
from lattice.runtime.driving.budget import CapReached
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.history import History

SUPERSEDED = "superseded"


class RunIsBusy(LatticeError):
    """Another process, or a later run, is doing this run's work."""

    code = "busy"


def reached_cap(run: RunRecord) -> bool:
    return run.status == "failed" and (run.outcome or {}).get("code") == CapReached.code


def can_reopen(run: RunRecord) -> bool:
    outcome = run.outcome or {}
    return run.status == "failed" and (outcome.get("code") != INVALID_INPUT or "step" in outcome)


def reopen(engine: Engine, run: RunRecord, failed: bool, caps: Caps = NO_CAPS) -> None:
    """Resume a run in the background. Failed steps are retried with `failed`, or after a cap."""

    def amend(log: RunLog, history: History) -> bool:
        run = log.run
        if run.status in FINISHED:
            if not (can_reopen(run) and (failed or reached_cap(run))):
                return False
            _refuse_if_superseded(engine, run, history)
            history.apply(log.add("", RunReopened(history.failed_steps())))
        caps.apply_to(run)
        return True

    engine.fire_time_outs()
    if not engine.take_up(run.run_id, amend) and not engine.is_driving(run.run_id):
        raise RunIsBusy(
            f"run {run.run_id} is already being run by another process",
            fix=f"wait for it; `lattice show {run.run_id}` tells how far it is",
        )


def _refuse_if_superseded(engine: Engine, run: RunRecord, history: History) -> None:
    """Raise if a fork, or a later run with the same key or row, has taken over the work."""
    journal = engine.journal
    later = None if run.key is None else journal.runs.with_key(run.workflow, run.key)
    if later is None and run.batch_id and (batch := journal.batches.get(run.batch_id)):
        later = Repeats(engine, engine.runnable_for(run).program, batch).successor_of(run)
    forks = (each for each in history.forks if _may_act(journal, each))
    if heir := later.run_id if later else next(forks, None):
        problem = f"run {heir} has taken over the work of run {run.run_id}"
        raise RunIsBusy(problem, fix=f"use `lattice show {heir}`", code=SUPERSEDED)


def _may_act(journal: Journal, run_id: str) -> bool:
    """Return False only if the run is known to have ended without changing anything."""
    if (run := journal.runs.get(run_id)) is None or run.status not in ("completed", "cancelled"):
        return True
    effects = History(journal.runs.events(run_id)).effects.values()
    return any(each.may_have_acted for each in effects)
