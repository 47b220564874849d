"""The caps that a caller puts on a run or a batch."""

from dataclasses import dataclass
from typing import Self

from lattice.contracts.batches import BatchRecord
from lattice.contracts.runs import RunRecord
from lattice.lir.errors import UsageError
from lattice.lir.values import to_nanos
from lattice.runtime.driving.budget import require_price
from lattice.runtime.setup.checking import Runnable

_HIGHEST_CAP = 10**9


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
