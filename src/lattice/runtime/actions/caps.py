"""The caps that a caller puts on a run or a batch."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Self

from lattice.contracts.batches import BatchRecord
from lattice.contracts.journal import Journal
from lattice.contracts.runs import RunRecord
from lattice.lir.errors import UsageError
from lattice.lir.values import to_nanos
from lattice.runtime.driving.budget import require_price
from lattice.runtime.reading.batches import account_of
from lattice.runtime.setup.checking import Runnable

_HIGHEST_CAP = 10**9
_BATCHES_LOOKED_AT = 100


@dataclass(frozen=True)
class Caps:
    """The most that a run or a batch may spend, in billionths of a dollar and in tokens."""

    nanos: int | None = None
    tokens: int | None = None

    @classmethod
    def of(cls, max_usd: float | None, max_tokens: int | None) -> Self:
        if not all(cap is None or 0 <= cap <= _HIGHEST_CAP for cap in (max_usd, max_tokens)):
            raise UsageError(f"a cap must be a number from 0 to {_HIGHEST_CAP:,}")
        return cls(None if max_usd is None else to_nanos(max_usd), max_tokens)

    def apply_to(self, capped: RunRecord | BatchRecord) -> None:
        """Replace the record's caps with those that are set here."""
        capped.max_nanos = capped.max_nanos if self.nanos is None else self.nanos
        capped.max_tokens = capped.max_tokens if self.tokens is None else self.tokens

    def require_prices(self, runnable: Runnable) -> None:
        """Raise if dollars are capped and one of the workflow's models has no known price."""
        if self.nanos is not None:
            for name in runnable.model_classes():
                require_price(runnable.bindings.model(name).profile)


NO_CAPS = Caps()


def carried_over(journal: Journal, new: BatchRecord, work: str) -> Caps:
    """Return the caps that a new batch takes from an earlier one, so that no rerun sheds them.

    That is the latest batch of the same `work`, which is its program and file. If either has been
    edited, it is the workflow's last batch from a file of that name, if its cap stopped it.
    """
    earlier = journal.batches.with_identity(work)
    if earlier is None:
        recent = journal.batches.search(new.workflow, _BATCHES_LOOKED_AT).items
        name = PurePath(new.source).name
        earlier = next((each for each in recent if PurePath(each.source).name == name), None)
        has_cap = earlier and (earlier.max_nanos, earlier.max_tokens) != (None, None)
        if not (earlier and has_cap and account_of(journal, earlier).counts["capped"]):
            return NO_CAPS
    return Caps(earlier.max_nanos, earlier.max_tokens)
