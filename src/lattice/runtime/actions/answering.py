"""Carrying a run on, once its answers are in the mailbox."""

from collections.abc import AsyncGenerator, Callable, Iterable

from lattice.contracts.journal import RunRecord
from lattice.lir.errors import JournalError, LatticeError
from lattice.runtime.actions.ordering import in_order
from lattice.runtime.driving.engine import Engine
from lattice.runtime.reading.runs import find_run

_RUNS_AT_ONCE = 8


class RunIsStuck(LatticeError):
    """The answer is safe in the journal, but this process cannot take its run further."""

    code = "answer_recorded"


async def carry_on(engine: Engine, run_id: str) -> RunRecord:
    try:
        engine.take_up(run_id)
        return await engine.settled(run_id)
    except JournalError:
        raise
    except LatticeError as error:
        cause = f"{error.where}: {error.message}" if error.where else error.message
        resume = f"run `lattice resume {run_id}`, or call `Runtime.resume` in the app that began it"
        raise RunIsStuck(
            f"the answer is recorded, but its run cannot go on here: {cause}",
            fix=f"{error.fix}. Then {resume}" if error.fix else resume,
        ) from error


def carry_on_all(
    engine: Engine, run_ids: Iterable[str], on_error: Callable[[LatticeError], None]
) -> AsyncGenerator[RunRecord, None]:
    """Several at once, yielded in order. A run that is stuck holds up no other."""

    async def attempt(run_id: str) -> RunRecord:
        try:
            return await carry_on(engine, run_id)
        except RunIsStuck as error:
            on_error(error)
            return find_run(engine.journal, run_id)

    return in_order(map(attempt, run_ids), _RUNS_AT_ONCE)
