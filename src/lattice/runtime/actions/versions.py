"""Refuses an action that was chosen while looking at an earlier version of a run or a batch.

So a repeated request does nothing, and neither does the second of two people who saw the same page.
A caller that names no version is not checked.
"""

from lattice.contracts.batches import BatchRecord
from lattice.contracts.event_codec import decode
from lattice.contracts.events import RunForked, RunReopened, RunResumed
from lattice.contracts.journal import Journal
from lattice.lir.errors import LatticeError


class Changed(LatticeError):
    """Somebody has acted on the run, batch or call since the caller saw it."""

    code = "changed"

    def __init__(self, kind: str) -> None:
        super().__init__(
            f"this {kind} has been acted on since you looked at it, so this request did nothing",
            fix="look at it as it is now, and decide again",
        )


def require_run_as_seen(journal: Journal, run_id: str, seen: int | None) -> None:
    """Raise if the run has been set going or forked since. Its own progress does not count."""
    later = () if seen is None else journal.runs.events(run_id, after=seen - 1)
    if any(isinstance(decode(each), RunResumed | RunReopened | RunForked) for each in later):
        raise Changed("run")


def advance_batch(journal: Journal, batch: BatchRecord, seen: int | None) -> None:
    """Count an action on a batch, in the transaction that makes it. Raise if another came first."""
    if (version := journal.batches.advance(batch.batch_id, seen)) is None:
        raise Changed("batch")
    batch.version = version
