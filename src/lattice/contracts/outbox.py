"""What a cluster's workers have yet to be told."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from lattice.lir.values import Json


class OutboxEntry(NamedTuple):
    """A run or a batch that the workers must be told of."""

    target: str
    """The id of a run or a batch."""
    version: int
    order: dict[str, Json] | None


class Outbox(Protocol):
    """The runs and batches that workers must be told of, each once.

    An answer, or asking to cancel, puts its run here by itself.
    """

    def put(self, target: str, order: dict[str, Json] | None = None) -> None:
        """Add an entry or give it a new version. It can be taken at once."""

    def put_runs(self, run_ids: Sequence[str]) -> None:
        """Add an entry for each of these runs, which the current transaction has changed."""

    def take(self, limit: int, hide_seconds: float) -> list[OutboxEntry]:
        """Return the oldest entries, and hide them from other takers for that long."""

    def done(self, posted: Sequence[OutboxEntry]) -> None:
        """Forget those that have not been put again since."""
