"""Resumes a stored run, and decides whether one that failed may be tried again."""

from lattice.contracts.events import RunReopened
from lattice.contracts.journal import Journal
from lattice.contracts.runs import FINISHED, RunRecord
from lattice.lir.advice import Advice, Command, by_command
from lattice.lir.errors import LatticeError
from lattice.runtime.actions.caps import NO_CAPS, Caps
from lattice.runtime.actions.versions import require_run_as_seen
from lattice.runtime.driving import timers
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.log import RunLog
from lattice.runtime.reading.history import History
from lattice.runtime.reading.runs import can_reopen, reached_cap

SUPERSEDED = "superseded"


class RunIsBusy(LatticeError):
    """Another process, or a later run, is doing this run's work."""

    code = "busy"


def reopen(
    engine: Engine, run: RunRecord, failed: bool, caps: Caps = NO_CAPS, seen: int | None = None
) -> None:
    """Resume a run in the background. Failed steps are retried with `failed`, or after a cap."""
    require_run_as_seen(engine.journal, run.run_id, seen)

    def amend(log: RunLog, history: History) -> bool:
        run = log.run
        require_run_as_seen(engine.journal, run.run_id, seen)  # Now nobody else can get in.
        if run.status in FINISHED:
            if not (can_reopen(run) and (failed or reached_cap(run))):
                return False
            refuse_if_superseded(engine.journal, run, history)
            history.apply(log.add("", RunReopened(history.failed_steps())))
        caps.apply_to(run)
        return True

    timers.fire_in_run(engine.journal, run.run_id)
    if not engine.take_up(run.run_id, amend) and not engine.is_driving(run.run_id):
        raise RunIsBusy(
            f"run {run.run_id} is already being run by another process",
            fix=Advice(
                "wait for it", Command(f"; `lattice show {run.run_id}` tells how far it is")
            ),
        )


def refuse_if_superseded(journal: Journal, run: RunRecord, history: History) -> None:
    """Raise if a fork, or a later run with the same key, has taken over the run's work."""
    latest = None if run.key is None else journal.runs.with_key(run.workflow, run.key)
    heir = history.forks[-1] if history.forks else (latest or run).run_id
    if heir != run.run_id:
        problem = f"run {heir} has taken over the work of run {run.run_id}"
        fix = by_command(f"use `lattice show {heir}`", "open that run")
        raise RunIsBusy(problem, fix=fix, code=SUPERSEDED)


def heir_of(journal: Journal, run: RunRecord) -> RunRecord:
    """Return the last fork that has taken over from a run, or else the run itself."""
    forks = History(journal.runs.events(run.run_id)).forks
    heir = journal.runs.get(forks[-1]) if forks else None
    return heir_of(journal, heir) if heir else run
