"""The types that Lattice and Temporal exchange."""

from dataclasses import dataclass, field
from typing import TypeAlias

from lattice.lir.errors import LatticeError
from lattice.lir.values import Json

Order: TypeAlias = dict[str, Json] | None
"""How to feed a batch to the workers: its limit, fan-out and model classes. A run has none."""

HANDED_BACK, CRASHED, NOT_IN_JOURNAL = "handed_back", "crashed", "not_in_journal"
"""Why a worker gave work back: it is stopping; a bug; it was pruned, or is another journal's."""


class ClusterError(LatticeError):
    """Temporal or the workers cannot take a run further just now. The journal still has it."""

    code = "cluster"


@dataclass(frozen=True)
class WorkerResult:
    """The status in which a worker left a run or a batch, and its next deadline."""

    status: str
    seconds_to_deadline: float | None = None


@dataclass(frozen=True)
class Endpoint:
    """Where Temporal is, and how to connect to it."""

    address: str
    namespace: str
    queue: str
    tls: bool = False
    api_key: str | None = field(default=None, repr=False)
    ca: bytes | None = field(default=None, repr=False)
    certificate: bytes | None = field(default=None, repr=False)
    private_key: bytes | None = field(default=None, repr=False)


def is_batch(target: str) -> bool:
    return target.startswith("batch_")
