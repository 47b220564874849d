"""Running labelled inputs so that they can be scored, for `eval` and `tune`."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable
from typing import NamedTuple

from lattice.contracts import events
from lattice.contracts.batches import BatchRecord
from lattice.contracts.event_codec import decode
from lattice.contracts.runs import RunRecord
from lattice.lir.values import Json
from lattice.runtime.actions.batches import default_concurrency
from lattice.runtime.actions.caps import Caps
from lattice.runtime.actions.drift import usual_of
from lattice.runtime.actions.ordering import in_order
from lattice.runtime.actions.starting import FromTrial, RunRequest
from lattice.runtime.driving.engine import Engine, new_id
from lattice.runtime.reading.runs import Run, run_of
from lattice.runtime.setup.checking import Runnable
from lattice.service.runs import Runs

__all__ = ["TrialBatch", "TrialRun", "Trials", "usual_of"]

_LOOK_AHEAD = 8


class TrialRun(NamedTuple):
    """A finished trial's run, with the events that scoring needs."""

    record: RunRecord
    run: Run
    events: list[events.Event]
    """Its steps' endings, its heads' guesses, and the starts of its model calls."""


class Trials:
    """Makes batches of trials. The service must be a dry-run one, so that none is kept."""

    def __init__(self, engine: Engine, runs: Runs) -> None:
        assert engine.is_dry_run
        self._engine, self._runs = engine, runs

    def batch(self, caps: Caps) -> "TrialBatch":
        return TrialBatch(self._engine, self._runs, caps)


class TrialBatch:
    """Trials that share one pair of caps, whichever programs they run."""

    def __init__(self, engine: Engine, runs: Runs, caps: Caps) -> None:
        self.nanos = 0
        """All that was spent, on rows that a cap cut off too."""
        self._engine, self._runs, self._caps = engine, runs, caps
        self._batch = BatchRecord(new_id("batch"), "", "", "", "", [], time.time())
        self._events: defaultdict[str, list[events.Event]] = defaultdict(list)
        caps.apply_to(self._batch)
        engine.listeners.append(self._hear)

    def run(
        self, runnable: Runnable, inputs: Iterable[Json], concurrency: int | None
    ) -> AsyncGenerator[TrialRun | None, None]:
        """Yield a run for each input, in order, or None for one that the caps stopped."""
        engine, batch = self._engine, self._batch
        self._caps.require_prices(runnable)
        if engine.journal.batches.get(batch.batch_id) is None:
            engine.keep(runnable.program)
            batch.program = runnable.program.hash
            engine.journal.batches.save(batch)
        concurrency = concurrency or default_concurrency(runnable)
        slots, is_spent = asyncio.Semaphore(concurrency), False

        async def run_in_turn(given: Json) -> TrialRun | None:
            nonlocal is_spent
            await slots.acquire()
            trial = None if is_spent else await self._run_one(runnable, given)
            if trial and (trial.record.outcome or {}).get("details") == {"capped": batch.batch_id}:
                is_spent, trial = True, None
            slots.release()  # Not after an error, such as a bad key, that every row would meet.
            return trial

        jobs = (run_in_turn(given) for given in inputs if not is_spent)
        return in_order(jobs, concurrency * _LOOK_AHEAD)

    async def _run_one(self, runnable: Runnable, given: Json) -> TrialRun:
        request = RunRequest(runnable, given, origin=FromTrial(self._batch.batch_id))
        record = await self._engine.settled(self._runs.start(request)[0])
        run = run_of(record, self._engine.journal)
        return TrialRun(record, run, self._events.pop(record.run_id, []))

    def _hear(self, event: events.Event) -> None:
        payload = decode(event)
        if isinstance(payload, events.CallEnded) and payload.used:
            self.nanos += payload.used.nanos
        elif isinstance(
            payload, events.StepEnded | events.EffectPerformed | events.ModelCallStarted
        ):
            self._events[event.run_id].append(event)
