"""Requests to people and their answers, as a journal stores them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from lattice.lir.values import Json


class Approval(NamedTuple):
    """One person's yes to a question that needs another's too."""

    by: str
    at: float
    value: Json


@dataclass(slots=True)
class RequestRecord:
    """A question for a person, or a WAIT, and the mailbox for its one answer."""

    request_id: str
    run_id: str
    workflow: str
    step: str
    attempt: int
    asked: dict[str, Json]
    opened_at: float
    deadline: float | None = None
    state: Literal["open", "waiting", "answered", "closed", "learned"] = "open"
    """A WAIT is `waiting` where a question is `open`, so no list of questions has it. Either is
    answered until the run has taken the answer in; then closed, as a withdrawn one is."""
    answer: dict[str, Json] | None = None
    answered_by: str | None = None
    answered_at: float | None = None
    assignee: str | None = None
    """The person or group that alone may answer now. With None, any reviewer may."""
    remind: float | None = None
    """The seconds between reminders, counted from `opened_at`, for as long as it is open."""
    approvals: tuple[Approval, ...] = ()
    """Those given so far. The one that completes them is stored as the `answer`."""
    answer_key: str | None = None
    """The sender's own name for the latest answer, which tells a repeat from another's answer."""
    topic: str | None = None
    """Of the signal that a WAIT waits for."""


class Requests(Protocol):
    """The mailbox: requests to people, and their answers."""

    def add(self, request: RequestRecord) -> None:
        """Store a request, unless it is there already."""

    def get(self, request_id: str) -> RequestRecord | None: ...

    def open(
        self, workflow: str | None = None, run_id: str | None = None, after: str | None = None
    ) -> Iterator[RequestRecord]:
        """Yield the open requests, oldest first. `after` need not still be open."""

    def open_for(
        self,
        assignees: Collection[str | None],
        workflow: str | None = None,
        after: str | None = None,
    ) -> Iterator[RequestRecord]:
        """Yield the open requests of these assignees, oldest first. None means the unassigned."""

    def open_counts(self, assignees: Collection[str | None] | None = None) -> dict[str, int]:
        """Count the open requests by workflow: all of them, or those of these assignees."""

    def assignees(self) -> list[str]:
        """List the people and groups that have open requests."""

    def doubts(self, run_id: str, step: str | None = None) -> Iterator[RequestRecord]:
        """Yield the run's open requests about calls in doubt, oldest first, or one step's."""

    def waiting(self, run_id: str) -> Iterator[RequestRecord]:
        """Yield the run's waits that have not ended, oldest first."""

    def awaits_event(self, run_id: str) -> bool:
        """Tell whether any of the run's waits is for an event."""

    def waiting_for(self, topic: str, now: float) -> Iterator[RequestRecord]:
        """Yield the waits for this topic whose deadline has not passed, oldest first."""

    def overdue(self, now: float, limit: int = 256) -> list[RequestRecord]:
        """Return the open requests and waits whose deadline has passed, earliest first."""

    def overdue_in(self, run_id: str, now: float) -> list[RequestRecord]:
        """Return all of one run's requests and waits that are overdue, earliest first."""

    def next_deadline(self, run_id: str) -> float | None:
        """Return the earliest deadline among the run's open requests and waits."""

    def answer(self, request_id: str, answer: dict[str, Json], by: str | None, at: float) -> bool:
        """Store an answer and make its run `running`. Return False if it is too late."""

    def hold(self, request_id: str) -> RequestRecord | None:
        """Return a request, which nobody else answers or amends until the transaction ends."""

    def amend(self, request: RequestRecord) -> None:
        """Store the assignee, approvals and answer key of a request that this transaction holds."""

    def answered(self, run_id: str) -> list[RequestRecord]:
        """Return the answers that the run has yet to take in, in the order that they came."""

    def starting_with(self, prefix: str) -> list[str]:
        """Return the ids that begin with this prefix, whatever their requests' state."""

    def closed(self, run_id: str) -> list[RequestRecord]:
        """Return the run's closed requests, learned or not."""

    def close(self, request_id: str) -> None:
        """Close a request whose answer the run has taken in, or no longer needs."""

    def unlearned(self, workflow: str | None = None) -> list[RequestRecord]:
        """Return the corrections that runs have taken in, and that are not marked as learned."""

    def mark_learned(self, request_ids: Collection[str]) -> None: ...
