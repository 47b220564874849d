"""Acting on a stored run: resume, cancel and resolve.

An action that sets a run going has a `begin_` form, which returns once the journal has the action.
"""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from lattice.contracts.effects import Failure, Returned, SettleDoubt
from lattice.contracts.runs import UNFINISHED
from lattice.lir.advice import Advice, Option
from lattice.lir.errors import JournalError, LatticeError, UsageError
from lattice.runtime.actions import reopening
from lattice.runtime.actions.caps import NO_CAPS, Caps
from lattice.runtime.actions.reopening import RunIsBusy
from lattice.runtime.actions.versions import Changed, require_run_as_seen
from lattice.runtime.driving import timers
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people import mailbox
from lattice.runtime.reading.runs import Run, can_reopen
from lattice.service.batches import Batches, BatchPass
from lattice.service.runs import Runs

__all__ = ["Recovery", "RunIsBusy", "verdict_of"]


class Recovery:
    """Carries on with runs that have stopped, or stops them for good."""

    def __init__(self, engine: Engine, runs: Runs, batches: Batches) -> None:
        self._engine, self._runs, self._batches = engine, runs, batches

    def begin_resume(
        self, run_id: str, *, failed: bool = False, caps: Caps = NO_CAPS, seen: int | None = None
    ) -> str:
        """Set a run going, unless somebody has acted on it since the version `seen`."""
        run = self._runs.record(run_id)
        if caps.nanos is not None:
            caps.require_prices(self._engine.runnable_for(run))
        reopening.reopen(self._engine, run, failed, caps, seen)
        return run.run_id

    async def resume(self, run_id: str, *, failed: bool = False, caps: Caps = NO_CAPS) -> Run:
        """Carry on until the run ends or must wait. With `failed`, try failed steps afresh."""
        return await self._runs.wait(self.begin_resume(run_id, failed=failed, caps=caps))

    async def resume_all(
        self,
        failed: bool,
        on_error: Callable[[LatticeError, str | None], None],
        warn: Callable[[str], None],
    ) -> AsyncGenerator[Run, None]:
        """Resume every unfinished run, then start the rows that have not begun.

        Only the journal's errors stop it. `on_error` gets the others, with the run's id if any.
        """
        journal = self._engine.journal
        for run_id in journal.runs.unfinished(UNFINISHED | {"failed"} if failed else UNFINISHED):
            timers.fire_in_run(journal, run_id)
            record = self._runs.record(run_id)
            if record.status == "running" or can_reopen(record):
                try:
                    yield await self.resume(run_id, failed=failed)
                except JournalError:
                    raise
                except LatticeError as error:
                    on_error(error, run_id)
                    if error.code != reopening.SUPERSEDED:
                        yield self._runs.get(run_id)
            elif record.status != "failed":
                yield self._runs.view(record)
        for batch in journal.batches.with_unstarted_rows():
            unstarted = BatchPass(batch, only_unstarted=True)
            try:
                async with aclosing(await self._batches.start(unstarted, warn)) as rows:
                    async for row in rows:
                        yield row.run
            except JournalError:
                raise
            except LatticeError as error:
                on_error(error, None)

    def begin_cancel(self, whole_id: str, seen: int | None = None) -> bool:
        """Ask a run to stop. Return False if it has ended already."""
        with self._engine.journal.transaction(durable=True):
            if not self._engine.journal.runs.must_cancel(whole_id):
                require_run_as_seen(self._engine.journal, whole_id, seen)
            return self._engine.journal.runs.ask_to_cancel(whole_id)

    async def cancel(self, run_id: str) -> Run:
        """Stop a run for good, once its tool calls under way are back."""
        run_id = self._runs.record(run_id).run_id
        self.begin_cancel(run_id)
        self._engine.take_up(run_id)
        return await self._runs.wait(run_id)

    def begin_resolve(
        self,
        run_id: str,
        verdict: Returned | Failure,
        step: str | None,
        by: str | None,
        request_id: str | None = None,
    ) -> str:
        """Settle a call in doubt. `request_id` names one attempt, and so never settles the next."""
        journal, run = self._engine.journal, self._runs.record(run_id)
        if request_id is None:
            named_step = list(journal.requests.doubts(run.run_id, step)) if step else []
            requests = named_step or list(journal.requests.doubts(run.run_id))
        else:
            named = mailbox.find_request(journal, request_id)
            if named.run_id != run.run_id or not isinstance(mailbox.asked_in(named), SettleDoubt):
                problem = f"{request_id} is not a call in doubt of run {run.run_id}"
                raise UsageError(problem, code="unknown_request")
            if not mailbox.is_open(named):
                raise Changed("call")
            requests = [named]
        doubts = {each.step: each for each in requests}
        if not doubts:
            raise UsageError(f"run {run.run_id} has no call in doubt: it is {run.status}")
        if step is None and len(doubts) == 1:
            step = next(iter(doubts))
        if step not in doubts:
            problem = f"run {run.run_id} is in doubt at {', '.join(doubts)}"
            fix = Advice("say which with ", Option("step"), f", such as '{next(iter(doubts))}'")
            raise UsageError(problem, fix=fix)
        mailbox.post(journal, doubts[step], verdict, by)
        return run.run_id

    async def resolve(
        self, run_id: str, verdict: Returned | Failure, step: str | None, by: str | None
    ) -> Run:
        """Say what happened to a call in doubt, and carry on with its run."""
        run = self._runs.record(run_id)
        if run.status == "running" and not self._engine.journal.runs.is_owned(run.run_id):
            await self._runs.wait(run.run_id)  # A killed run finds its call in doubt on resuming.
        return await self._runs.continue_answered(self.begin_resolve(run.run_id, verdict, step, by))


def verdict_of(done: Returned | None, retry: bool, fail: bool) -> Returned | Failure:
    """Turn the three ways to settle a call in doubt into the call's result."""
    if (done is not None) + retry + fail != 1:
        ways = Advice(Option("done"), " JSON, ", Option("retry"), " and ", Option("fail"))
        raise UsageError(Advice("resolve needs exactly one of ", ways))
    if retry:
        return Failure("retry", "the call did nothing, so make it again", nothing_done=True)
    return done or Failure("failed", "the call failed, so fail the step")
