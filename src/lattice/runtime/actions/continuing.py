"""Decides whether a workflow and a file continue an earlier batch, or begin a new one.

A batch's identity is a hash of its program, its file and any known answers, followed by the
version of the models and tools that it began with.
"""

from dataclasses import dataclass

from lattice.contracts.batches import BatchRecord
from lattice.contracts.journal import Journal
from lattice.contracts.runs import FINISHED, RunRecord
from lattice.lir.values import digest
from lattice.runtime.actions.known_answers import KnownAnswers
from lattice.runtime.setup.checking import Runnable
from lattice.runtime.setup.versions import VERSION_LENGTH, version_of
from lattice.tables import Table

PARTLY_STALE = (
    "a model or a tool has changed since this batch was interrupted. Its finished rows keep their"
    " answers; once it ends, the same command works them all out anew"
)


@dataclass(frozen=True)
class BatchIdentity:
    """What a batch is known by."""

    work: str
    version: str

    @classmethod
    def of(
        cls, runnable: Runnable, table: Table, known: KnownAnswers | None = None
    ) -> "BatchIdentity":
        answers = [known.by_text] if known else []
        return cls(digest([runnable.program.hash, table.digest, *answers]), version_of(runnable))

    def __str__(self) -> str:
        return self.work + self.version

    def batch_to_continue(self, journal: Journal, again: bool) -> BatchRecord | None:
        """Return the latest batch of this work, unless its answers are another version's.

        An interrupted one always goes on. If it has no answers yet, it takes this version, and so
        does one that was stored with none. With `again`, only an unfinished batch that was itself
        asked for so goes on, since a new one would make that one's calls a third time.
        """
        batch = journal.batches.with_identity(self.work)
        if batch is None or (batch.identity == str(self) and not again):
            return batch
        counts = journal.batches.counts(batch.batch_id)
        is_interrupted = batch.stored < batch.wanted or None in counts or "running" in counts
        if again:
            return batch if batch.again and (is_interrupted or "in_doubt" in counts) else None
        if batch.identity == self.work or FINISHED.isdisjoint(counts):
            batch.identity = str(self)
            return batch
        return batch if is_interrupted else None


def is_outdated(journal: Journal, earlier: RunRecord, run: RunRecord) -> bool:
    """Tell whether a run is of a batch that works out this earlier run's answer anew."""
    if earlier.status not in ("completed", "failed") or earlier.batch_id == run.batch_id:
        return False
    old, new = (journal.batches.get(each.batch_id or "") for each in (earlier, run))
    if old is None or new is None or old.identity == new.identity:
        return False
    return old.identity.startswith(new.identity[:-VERSION_LENGTH])
