"""The ledger: every call that changed something, kept for good as salted hashes.

A call is recorded under one or more *fingerprints*, each a hash of one way to recognise it.
`runtime/ledger` decides what they are. The store only finds calls by them, and counts: within one
source, such as a batch, an earlier call stands in for one call, so equal rows each count.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from lattice.lir.values import Json


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a run's input came from, which decides the calls that it must not repeat."""

    source: str
    """The batch, or else the first run. Its rows count separately, even if they are equal."""
    item: str
    """The row or document in that source. A fork has its original's."""
    is_fed: bool = False
    """It came from a file or a mail, and so is no new request for a call that was made before."""
    contents: Sequence[str] = ()
    """Hashes by which the row is known besides its input: of its cells, or a document's bytes."""
    is_document: bool = False
    again: int = 0
    """If set, the calls recorded before this epoch are to be made again."""
    redo: Sequence[str] = ()
    """In a fork, the steps whose calls were asked for by name, and so are made anew."""
    chosen_key: str = ""
    """The part of the run's id that came from the caller's idempotency key, which may come back."""
    columns: str = ""
    """A hash of the names of the row's cells."""
    unanswerable: Mapping[str, str] | None = None
    """If it is an automatic mail, its sender's addresses, each with why it must get no mail."""


class CallId(NamedTuple):
    """The run and the step that made a call."""

    run_id: str
    step: str


class Entry(NamedTuple):
    """A call in the ledger."""

    call: CallId
    state: Literal["calling", "in_doubt", "done"]
    detail: bytes | None = None
    """Under a key's fingerprint: hashes of what came with the key, if that is known. Under an
    input's: a hash of its row's columns."""
    idempotency_key: str | None = None
    """What was sent with a call that is not done."""


class KnownTool(NamedTuple):
    """A tool that has calls in the ledger, under one of the names that it has had."""

    name: str
    target: str
    """What it calls. Empty for a tool of an older journal, which recorded only names."""
    code: str
    """A hash by which it is recognised if its target is renamed."""
    salt: bytes


class Ledger(Protocol):
    """The calls that were made, which `prune` leaves."""

    def tools(self) -> list[KnownTool]:
        """Return the known tools, oldest first. In a transaction, nobody else then adds one."""

    def add_tool(self, tool: KnownTool) -> None: ...

    def next_epoch(self) -> int:
        """Begin an epoch, and return its number. Each call is stamped with the current one."""

    def lock(self, fingerprints: Collection[bytes]) -> set[bytes]:
        """Keep others from using these until the transaction ends. Return those that are known."""

    def entries(self, fingerprint: bytes) -> Iterator[Entry]:
        """Yield the calls that have this fingerprint, oldest first."""

    def unclaimed(
        self, fingerprint: bytes, origin: Origin, call: CallId, since: int | None
    ) -> Iterator[Entry]:
        """Yield the calls with this fingerprint that `call` would repeat, oldest first.

        Those are the calls of earlier runs of the same item, and other sources' calls from epoch
        `since` on (none, if that is None) that no other call of this source has claimed.
        """

    def claim(self, earlier: CallId, origin: Origin, call: CallId) -> None:
        """Let an earlier call stand in for this one, and for no other of the same source."""

    def inherit(self, original: str, steps: Collection[str], origin: Origin, fork: str) -> None:
        """Give a fork the calls that its original made or claimed at these steps."""

    def add(self, call: CallId, origin: Origin, details: Mapping[bytes, bytes | None]) -> None:
        """Record a call under these fingerprints. It is done, unless `begin` follows."""

    def rekey(
        self, call: CallId, old: Collection[bytes], new: Mapping[bytes, bytes | None]
    ) -> None:
        """Record a call under new fingerprints, in place of the old ones."""

    def begin(self, call: CallId, fingerprints: Collection[bytes], idempotency_key: str) -> None:
        """Mark a recorded call as under way."""

    def unsettled(self, call: CallId) -> Entry | None:
        """Return the call if it is under way or in doubt."""

    def unsettled_in(self, origin: Origin, step: str) -> Entry | None:
        """Return the call that a run of this item has under way or in doubt at this step."""

    def mark(self, call: CallId, state: Literal["calling", "in_doubt", "done"]) -> None:
        """Change the state of a call that is not done."""

    def take_over(self, earlier: CallId, origin: Origin, call: CallId) -> None:
        """Claim a call that is not done, and record it as this one, which will settle it."""

    def remove(self, call: CallId, *, even_if_done: bool = False) -> None:
        """Forget a call that did nothing. Finding one that is done reads the whole ledger."""

    def keep_result(self, call: CallId, result: Json) -> None:
        """Store a keyed call's result for good."""

    def kept_result(self, call: CallId) -> tuple[Json] | None: ...

    def is_filled(self) -> bool:
        """Tell whether the calls of the runs from before the ledger have all been entered."""

    def older_keys(self, limit: int) -> list[tuple[str, str, Entry, Json]]:
        """Remove and return some of an older journal's keys: tool, key, call and result."""

    def finish_filling(self) -> None: ...
