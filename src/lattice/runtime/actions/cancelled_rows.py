"""Takes a batch's cancelled row on from where it stopped."""

from contextlib import suppress

from lattice.contracts.batches import RowRecord
from lattice.contracts.runs import RunRecord
from lattice.runtime.actions import forking
from lattice.runtime.actions.reopening import RunIsBusy
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.history import History


async def run_on(engine: Engine, batch_id: str, row: RowRecord, run: RunRecord) -> RunRecord:
    """Continue a cancelled run in a fork that takes its row, and return the row's run.

    The fork keeps the finished steps. It comes to a call in doubt again, and the ledger stops it
    there. A row that only shares another's run by its key follows that run, and starts none.
    """
    batches = engine.journal.batches
    if not (row.is_repeat or batches.is_cancelled(batch_id, row.number)):
        unsettled = History(engine.journal.runs.events(run.run_id)).unsettled_calls()
        with suppress(RunIsBusy):  # Another run has taken over its work.
            await forking.begin_retry(
                engine, run, engine.runnable_for(run), unsettled, {}, batch_id
            )
    return await engine.settled(batches.run_of(batch_id, row.number) or run.run_id)
