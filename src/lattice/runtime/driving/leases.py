"""Driving a run in a shared journal, which may be restarting, or may give the run to another.

Every write is fenced, so a process that has lost a run cannot change it. What is left to do here
is to make no call for a run that is lost, and to waste no result that has come back.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from lattice.contracts import events
from lattice.contracts.codec import result_from
from lattice.contracts.effects import Address, CallTool, Effect, Returned
from lattice.contracts.events import Event
from lattice.contracts.journal import NOT_OWNER, UNREACHABLE, Journal, RunRecord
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
    give_up = time.monotonic() + _OUTAGE_SECONDS
    while True:
        try:
            return await attempt()
        except JournalError as error:
            if error.code not in _PASSING or time.monotonic() > give_up:
                raise
        await asyncio.sleep(_RETRY_SECONDS)


class LeasedLog(RunLog):
    def __init__(self, recorder: Recorder, run: RunRecord, next_seq: int = 0) -> None:
        super().__init__(recorder, run, next_seq)
        self._once: set[Address] = set()

        async def confirm() -> None:
            """The last step before a call: the process may have been frozen since its intent."""
            await recorder.sync()
            if not self.journal.runs.holds(run.run_id):
                raise JournalError(f"run {run.run_id} has gone to another writer", code=NOT_OWNER)

        self.sync = lambda: through_outage(confirm)

    def started(self, address: Address, effect: Effect, **more: Json) -> Event:
        if isinstance(effect, CallTool) and effect.effect == "once":
            self._once.add(address)
        return super().started(address, effect, **more)

    def commit(self) -> None:
        with super().committing():
            pass

    @contextmanager
    def committing(self) -> Iterator[None]:
        """Changes to keys that are left over go first, or their locks would come out of order."""
        if any(key for key, _ in self._changes):
            self.commit()
        with super().committing():
            yield

    async def salvage(self) -> dict[Address, Json]:
        """Once the driver has failed, store the results that it could not.

        Returns those of `once` calls that the journal would not take, by their doubts' addresses.
        """

        async def store() -> None:
            with self.committing():
                self.release_on_commit()

        if any(event.kind == events.EFFECT_ENDED for event in self._events):
            with suppress(JournalError):
                await through_outage(store)
        return {
            Address(event.step, event.data["attempt"] + 1): result.value
            for event in self._events
            if event.kind == events.EFFECT_ENDED
            and Address(event.step, event.data["attempt"]) in self._once
            and isinstance(result := result_from(event.data["result"]), Returned)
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
