"""The protocol between a trigger's source, which finds arrivals, and the service that starts them.

A source may offer an arrival any number of times: the intake acts once for each key. When a method
of the intake returns, the arrival is on disk, and the source may move its cursor past it. When one
raises, nothing was recorded, and the source should let the error end its poll.
"""

from collections.abc import Collection
from typing import NamedTuple, Protocol

from lattice.contracts.arrivals import ArrivalRecord, Payload
from lattice.lir.errors import LatticeError
from lattice.lir.values import Json

MAX_ARRIVAL_BYTES = 100 * 2**20


class Arrival(NamedTuple):
    """How a source names something that has come."""

    key: str
    """The same whenever this thing is offered, and for no other. Only its hash is stored."""
    label: str
    """What people call it."""


class Intake(Protocol):
    """Records one trigger's arrivals, and starts their runs."""

    @property
    def cursor(self) -> Json:
        """What was last given to `advance`, by any server, or None."""

    def advance(self, cursor: Json) -> None:
        """Store the source's position. Raise if another server has taken the trigger over."""

    def find(self, key: str) -> ArrivalRecord | None:
        """Return the arrival with this key, so that a source need not fetch it again."""

    async def take(self, arrival: Arrival, payload: Payload) -> ArrivalRecord:
        """Start a run or a batch. One that cannot start is held, and the intake retries it.

        It waits while many of the trigger's runs are under way.
        """

    async def skip(self, arrival: Arrival, reason: str) -> ArrivalRecord:
        """Record that an arrival, new or held, is to start nothing."""

    def has_run(self, run_id: str) -> bool:
        """Tell whether the journal has this run, so that a source can know what one sent."""

    async def refuse(self, arrival: Arrival, error: LatticeError) -> ArrivalRecord:
        """Hold an arrival whose content cannot be had, until it is offered again or dismissed."""

    def marks(self) -> dict[str, str]:
        """Return the stored marks, each with its arrival's stored key."""

    def mark(self, mark: str, arrival: ArrivalRecord) -> None:
        """Remember that what looks like `mark` has been read, and was this arrival."""

    def unmark(self, marks: Collection[str]) -> None:
        """Forget marks whose things are gone. An unreadable arrival goes with its last mark."""


class Source(Protocol):
    """Finds one trigger's arrivals. Of all servers, only the one with the lease polls it."""

    longest_retry: float
    """After a poll fails, the wait doubles from one second up to this many."""

    def describe(self) -> str:
        """Say what it waits for, as in "New files in inbox". It must reveal no secret."""

    def check(self) -> None:
        """Raise if its settings cannot work on this machine. It must connect to nothing."""

    async def poll(self, intake: Intake) -> float:
        """Hand over what is new, and return the seconds until the next poll.

        It must not block the event loop. A `LatticeError` is shown as the trigger's last error.
        """

    async def aclose(self) -> None: ...
