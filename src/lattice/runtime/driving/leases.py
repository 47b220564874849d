"""Drives a run in a shared journal, which may restart, or may give the run to another.

Every write is fenced, so a process that has lost a run cannot change it. What is left to do here
is to make no call for a run that is lost, and to waste no result that has come back.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from lattice.contracts.effects import Address, Returned
from lattice.contracts.event_codec import decode
from lattice.contracts.events import CallEnded, EffectEnded, Event, Payload, ToolCallStarted
from lattice.contracts.journal import NOT_OWNER, UNREACHABLE, Journal
from lattice.contracts.runs import RunRecord
from lattice.lir.errors import JournalError
from lattice.lir.values import Json
from lattice.runtime.driving.log import Recorder, RunLog
from lattice.runtime.people import mailbox
from lattice.runtime.reading.runs import is_live

_T = TypeVar("_T")

LATE = "the tool, late"

_PASSING = (UNREACHABLE, "journal_busy", "journal_readonly")
"""A standby that is being promoted is read-only for a moment."""
_OUTAGE_SECONDS = 300
_RETRY_SECONDS = 0.25
_DOUBT_SECONDS = 60
"""How long the new owner may take to find a call interrupted, and ask what became of it."""


async def through_outage(attempt: Callable[[], Awaitable[_T]]) -> _T:
    """Retry while the database is out of reach, for up to five minutes."""
    give_up = time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            return await attempt()
        except JournalError as error:
            if error.code not in _PASSING or time.monotonic() > give_up:
                raise
        await asyncio.sleep(_RETRY_SECONDS)


class LeasedLog(RunLog):
    """A run's log in a shared journal, which checks its lease before each call."""

    def __init__(self, recorder: Recorder, run: RunRecord, next_seq: int = 0) -> None:
        super().__init__(recorder, run, next_seq)
        self._once: set[Address] = set()

    async def sync(self, event: Event) -> None:
        """Also check the lease, just before a call, since the process may have been frozen."""

        async def confirm() -> None:
            await self._recorder.sync()
            if not self.journal.runs.holds(run_id := self.run.run_id):
                raise JournalError(f"run {run_id} has gone to another writer", code=NOT_OWNER)

        await through_outage(confirm)

    def commit_soon(self) -> None:
        """Commit now, so that the caller hears of a commit that may or may not have been made."""
        self.commit()

    def add(self, step: str, payload: Payload) -> Event:
        if isinstance(payload, ToolCallStarted) and payload.request.effect == "once":
            self._once.add(Address(step, payload.attempt))
        return super().add(step, payload)

    async def salvage(self) -> dict[Address, Json]:
        """Store the results that a failed driver could not.

        Return those of `once` calls that the journal would not take, by the address of the request
        that will ask what became of each.
        """

        async def store() -> None:
            with self.committing():
                self.release_on_commit()

        if any(isinstance(decode(event), EffectEnded) for event in self._events):
            with suppress(JournalError):
                await through_outage(store)
        return {
            Address(event.step, ended.attempt + 1): ended.result.value
            for event in self._events
            if isinstance(ended := decode(event), CallEnded)
            and isinstance(ended.result, Returned)
            and Address(event.step, ended.attempt) in self._once
        }


async def post_late_result(journal: Journal, run_id: str, doubt: Address, value: Json) -> None:
    """Answer the run's doubt about a call, as a person would. Raises if one got there first."""
    request_id, give_up = mailbox.request_id_of(run_id, doubt), time.monotonic() + _DOUBT_SECONDS

    async def post() -> None:
        while time.monotonic() < give_up:
            if journal.requests.get(request_id) or not is_live(journal, run_id):
                break
            await asyncio.sleep(_RETRY_SECONDS)
        request = mailbox.find_request(journal, request_id)
        mailbox.post(journal, request, Returned(value), LATE)

    await through_outage(post)
