"""Carrying on with a stored run: resume, cancel, and settling a call in doubt."""

from lattice.contracts.effects import Failure, Returned, SettleDoubt
from lattice.contracts.events import RunReopened
from lattice.contracts.journal import FINISHED, Journal, RunRecord
from lattice.lir.errors import LatticeError, UsageError
from lattice.runtime.actions import answering
from lattice.runtime.actions.repeats import Repeats
from lattice.runtime.actions.starting import INVALID_INPUT, NO_CAPS, Caps
from lattice.runtime.driving.budget import CapReached
from lattice.runtime.driving.engine import Engine
from lattice.runtime.driving.log import RunLog
from lattice.runtime.people import mailbox
from lattice.runtime.reading.history import History

SUPERSEDED = "superseded"


class RunIsBusy(LatticeError):
    code = "busy"


def reached_cap(run: RunRecord) -> bool:
    return run.status == "failed" and (run.outcome or {}).get("code") == CapReached.code


def can_reopen(run: RunRecord) -> bool:
    outcome = run.outcome or {}
    return run.status == "failed" and (outcome.get("code") != INVALID_INPUT or "step" in outcome)


async def resume(
    engine: Engine, run: RunRecord, *, failed: bool = False, caps: Caps = NO_CAPS
) -> RunRecord:
    take_up_again(engine, run, failed, caps)
    return await engine.settled(run.run_id)


def take_up_again(engine: Engine, run: RunRecord, failed: bool, caps: Caps = NO_CAPS) -> None:
    """With `failed`, the steps that failed are tried afresh. A run stopped by a cap always is."""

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
    """Once a run has failed, a later one with its key or its row, or a fork, may do its work."""
    journal = engine.journal
    later = None if run.key is None else journal.runs.with_key(run.workflow, run.key)
    if later is None and run.batch_id and (batch := journal.batches.get(run.batch_id)):
        later = Repeats(engine, engine.runnable_for(run).program, batch).successor_of(run)
    forks = (each for each in history.forks if _may_act(journal, each))
    if heir := later.run_id if later else next(forks, None):
        problem = f"run {heir} has taken over the work of run {run.run_id}"
        raise RunIsBusy(problem, fix=f"use `lattice show {heir}`", code=SUPERSEDED)


def _may_act(journal: Journal, run_id: str) -> bool:
    """False only for a run that is known to have ended without changing anything."""
    if (run := journal.runs.get(run_id)) is None or run.status not in ("completed", "cancelled"):
        return True
    effects = History(journal.runs.events(run_id)).effects.values()
    return any(each.may_have_acted for each in effects)


async def cancel(engine: Engine, run: RunRecord) -> RunRecord:
    with engine.journal.transaction(durable=True):
        engine.journal.runs.ask_to_cancel(run.run_id)
    engine.take_up(run.run_id)
    return await engine.settled(run.run_id)


def verdict_of(done: Returned | None, retry: bool, fail: bool) -> Returned | Failure:
    if (done is not None) + retry + fail != 1:
        raise UsageError("resolve needs exactly one of --done JSON, --retry and --fail")
    if retry:
        return Failure("retry", "the call did nothing, so make it again", nothing_done=True)
    return done or Failure("failed", "the call failed, so fail the step")


async def resolve(
    engine: Engine, run: RunRecord, verdict: Returned | Failure, step: str | None, by: str | None
) -> RunRecord:
    if run.status == "running" and not engine.journal.runs.is_owned(run.run_id):
        run = await engine.settled(run.run_id)  # A killed run learns of its doubt on resuming.
    post_verdict(engine, run, verdict, step, by)
    return await answering.carry_on(engine, run.run_id)


def post_verdict(
    engine: Engine, run: RunRecord, verdict: Returned | Failure, step: str | None, by: str | None
) -> None:
    """The run takes it in when it is next taken up."""
    requests = engine.journal.requests.open(run_id=run.run_id)
    doubts = {
        each.step: each for each in requests if isinstance(mailbox.asked_in(each), SettleDoubt)
    }
    if not doubts:
        raise UsageError(f"run {run.run_id} has no call in doubt: it is {run.status}")
    if step is None and len(doubts) == 1:
        step = next(iter(doubts))
    if step not in doubts:
        problem = f"run {run.run_id} is in doubt at {', '.join(doubts)}"
        raise UsageError(
            problem, fix=f"say which with --step, such as --step '{next(iter(doubts))}'"
        )
    mailbox.post(engine.journal, doubts[step], verdict, by)
