"""Tells people what waits for them, from a server. No run ever waits for this, or fails by it."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lattice.contracts.notifications import Destination, Notice
from lattice.lir.errors import JournalError, LatticeError, UsageError, suggest
from lattice.notifications.channel import Channel
from lattice.notifications.message import Message
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people.notices import Notices, next_reminder
from lattice.runtime.setup.config import load_section
from lattice.runtime.setup.live_sections import LiveSection
from lattice.runtime.setup.notify_settings import AddressBook, NotifySettings
from lattice.util.threads import in_thread

BURST = 5
"""How many messages an address is sent in a row, before the rest wait for a digest."""

_TURN_SECONDS, _CLOSING_SECONDS = 1.0, 10.0
_FIRST_RETRY, _LONGEST_RETRY = 2.0, 900.0
_GATHERINGS = 20
"""While more keep coming, a delivery waits at most this many times `gather`."""
_SENDERS = 8

log = logging.getLogger("lattice.serve")


@dataclass(frozen=True)
class DestinationStatus:
    """One address, as its operator sees it. The address itself may be secret, and is left out."""

    name: str
    waiting: int
    sent_at: float | None
    failures: int
    last_error: str | None
    last_error_at: float | None


class Notifications:
    """Turns the journal's notices into messages. Any number of servers may share the work."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._book = LiveSection(engine.bindings.path, _book_in, AddressBook(NotifySettings(), {}))
        self._link = self._last_fault = ""
        self._loop: asyncio.Task[None] | None = None
        self._sending: dict[str, asyncio.Task[None]] = {}

    def start(self, own_link: str) -> None:
        """Send notifications until the service closes. `own_link` is the server's address."""
        self._link = own_link
        self._loop = asyncio.create_task(self._run())

    async def aclose(self) -> None:
        """Wait a little for the messages under way, which would otherwise be sent again."""
        if self._loop:
            self._loop.cancel()
        if sending := list(self._sending.values()):
            for task in (await asyncio.wait(sending, timeout=_CLOSING_SECONDS))[1]:
                task.cancel()

    def statuses(self) -> list[DestinationStatus]:
        store = self._engine.journal.notifications
        known = {each.name: each for each in store.destinations()}
        states = (known.get(name, Destination(name)) for name in self._book.current().addresses)
        return [
            DestinationStatus(
                *(each.name, store.waiting(each.name), each.sent_at),
                *(each.failures, each.last_error, each.last_error_at),
            )
            for each in states
        ]

    def without_address(self) -> list[str]:
        """Return the people, and the reviewers and operators, who are told of nothing."""
        return self._book.current().without_address()

    async def send_test(self, name: str) -> None:
        """Send a message to one destination now, or raise the reason why it cannot be sent."""
        await in_thread(partial(send_test, self._book.current(), name))

    async def _run(self) -> None:
        checked = None
        while True:
            try:
                if (book := self._book.current()) is not checked:
                    checked = book
                    await in_thread(partial(_warn_of_problems, book))
                if book.addresses:  # Until there are some, notices are kept for a first digest.
                    await self._turn(book)
                if not self._sending:
                    self._last_fault = ""
            except Exception as error:
                self._report(error)
            await asyncio.sleep(_TURN_SECONDS)

    def _report(self, error: Exception) -> None:
        if str(error) != self._last_fault:
            self._last_fault = str(error)
            is_bug = not isinstance(error, LatticeError)
            log.warning("notifications are held up: %s", error, exc_info=is_bug)

    async def _turn(self, book: AddressBook) -> None:
        journal, now = self._engine.journal, time.time()
        notices = Notices(journal, book, (book.settings.link or self._link).rstrip("/"))
        triggers = self._engine.bindings.config.triggers
        if triggers:
            failing = {each.name: each.failing_since or now for each in journal.triggers.failing()}
            since = now - book.settings.failing_for
            for_long = [name for name in triggers if failing.get(name, now + 1) <= since]
            journal.notifications.report_triggers(for_long, failing)
        while journal.notifications.has_due(now):
            self._queue_page(notices, now)
            await asyncio.sleep(0)
        for state in journal.notifications.destinations():
            is_free = state.name not in self._sending and len(self._sending) < _SENDERS
            if is_free and _is_due(state, book.settings, time.time()):
                self._sending[state.name] = asyncio.create_task(self._serve(state, notices))

    def _queue_page(self, notices: Notices, now: float) -> None:
        store, deliveries = notices.journal.notifications, []
        with notices.journal.transaction():
            for notice in store.take_due(now):
                request = notices.request_of(notice)
                deliveries += [(name, notice) for name in notices.destinations(notice, request)]
                if reminder := next_reminder(notice, request, time.time()):
                    store.add(reminder)
            store.queue(deliveries, time.time())

    async def _serve(self, state: Destination, notices: Notices) -> None:
        store = notices.journal.notifications
        try:
            if (count := store.claim(state)) is not None:
                after = await self._deliver(state, count, notices)
                await self._record(partial(store.release, after))
        except Exception as error:
            self._report(error)
        finally:
            del self._sending[state.name]

    async def _record(self, write: Callable[[], None]) -> None:
        """Keep trying a write, since on a full disk the message would otherwise go at each turn."""
        while True:
            try:
                return write()
            except JournalError as error:
                self._report(error)
                await asyncio.sleep(_FIRST_RETRY)

    async def _deliver(self, state: Destination, count: int, notices: Notices) -> Destination:
        """Send a claimed destination's deliveries, singly or as a digest, and return its state."""
        store, name, book = notices.journal.notifications, state.name, notices.book
        messages: list[tuple[Notice, Message]] = []
        while not messages and (oldest := store.claimed(name, BURST)):
            for notice in oldest:
                if message := notices.message(notice, name):
                    messages.append((notice, message))
                else:  # It has been answered, or given to someone else.
                    store.remove(name, notice)
                    count -= 1
            await asyncio.sleep(0)
        if not messages:
            return state
        is_digest = count > _allowance(state, book.settings, time.time())
        digest = [(None, notices.digest(name, count, [each for _, each in messages]))]
        for sent, message in digest if is_digest else messages:
            try:
                await in_thread(partial(_send, book, name, message))
            except Exception as error:
                said = self._engine.bindings.without_secrets(str(error).replace("\n  fix: ", "; "))
                if not state.failures:
                    log.warning("cannot notify %s, and will keep trying: %s", name, said)
                failures = state.failures + 1
                return replace(state, failures=failures, last_error=said, last_error_at=time.time())
            await self._record(partial(store.remove, name, sent))
            paced_until = max(state.paced_until, time.time()) + book.settings.digest
            state = replace(state, paced_until=paced_until, sent_at=time.time(), failures=0)
        return state


def _book_in(path: Path) -> AddressBook:
    return AddressBook(load_section(path, "notify").notify, load_section(path, "people").people)


def send_test(book: AddressBook, name: str) -> None:
    """Send a test message to one destination. This blocks."""
    if name not in book.addresses:
        fix = suggest(name, book.addresses) or "give a person `notify` under [people]"
        raise UsageError(f"there is no destination `{name}`", fix=fix)
    link = book.settings.link or "http://127.0.0.1:8420"
    _send(
        book, name, Message("A test from Lattice", link, [f"Notifications for {name} come here."])
    )


def _send(book: AddressBook, name: str, message: Message) -> None:
    Channel(book.url_of(name)).send(message)


def _warn_of_problems(book: AddressBook) -> None:
    """Log what is wrong with the addresses, without connecting to any."""
    for name in book.addresses:
        try:
            Channel(book.url_of(name))
        except LatticeError as error:
            log.warning("cannot notify %s: %s", name, error)


def _allowance(state: Destination, settings: NotifySettings, now: float) -> int:
    """Return how many messages may go now. One of `BURST` comes back every `digest` seconds."""
    if not settings.digest:
        return BURST
    return int(BURST - max(state.paced_until - now, 0) / settings.digest)


def _is_due(state: Destination, settings: NotifySettings, now: float) -> bool:
    if state.first_queued_at is None or state.last_queued_at is None:
        return False
    if state.failures:
        wait = min(_FIRST_RETRY * 2 ** min(state.failures - 1, 20), _LONGEST_RETRY)
        if now < (state.last_error_at or 0) + wait:
            return False
    latest = state.first_queued_at + _GATHERINGS * settings.gather
    is_gathered = now >= min(state.last_queued_at + settings.gather, latest)
    return is_gathered and _allowance(state, settings, now) >= 1
