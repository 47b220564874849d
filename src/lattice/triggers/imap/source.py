"""Polls a mail folder for the messages after the last UID that it has dealt with.

UIDs only save fetching: the intake knows a mail by its content, so when the server numbers the
folder anew, all of it is simply offered again. Mail from before the trigger's first start is
remembered by its headers, since a move or a migration can make it look newly received.
"""

import logging
import re
import time
from dataclasses import asdict, dataclass, field
from datetime import date, datetime
from functools import partial

from lattice.contracts.arrivals import HELD
from lattice.contracts.sources import MAX_ARRIVAL_BYTES, Arrival, Intake
from lattice.lir.errors import FileError
from lattice.lir.values import Json, digest
from lattice.triggers.imap.connection import MailFolder, NotFetched, Summary
from lattice.triggers.imap.handover import hand_over
from lattice.triggers.imap.incoming import examine
from lattice.triggers.imap.loops import Turns
from lattice.util.mail_account import MailAccount
from lattice.util.threads import in_thread

log = logging.getLogger("lattice.serve")

_PAGE = 500
_CLOCK_ERROR = 3600
"""How far the server's clock may be behind ours, without new mail being taken for old."""
_SAVE_SECONDS = 0.5
_POLLS_BETWEEN_RETRIES = 10
_HOW_TO_TAKE = "to take it, set `since` to the first day that you want, as in since = 2026-01-31"


@dataclass
class _Position:
    """The trigger's cursor."""

    started_at: float
    since: str | None = None
    numbering: str = ""
    """A hash of the folder and its UIDVALIDITY."""
    last_uid: int = 0
    first_seen_uid: int | None = None
    """The highest UID that was there at the first poll."""
    unfetched: list[int] = field(default_factory=list)
    turns: dict[str, Json] = field(default_factory=dict)


class Imap:
    """The source of an `imap` trigger."""

    longest_retry = 60.0

    def __init__(self, account: MailAccount, folder: str, every: float, since: date | None) -> None:
        self._account, self._name, self._every, self._since = account, folder, every, since
        self._folder = MailFolder(account, folder)
        self._started_at = int(time.time())  # Servers give the time of receipt in whole seconds.
        self._polls = 0
        self._old: set[str] | None = None

    def describe(self) -> str:
        return f"New mail in {self._name} of {self._account.user} at {self._account.host}"

    def check(self) -> None:
        self._account.secret()
        _ = self._account.tls_context

    async def probe(self) -> str:
        await in_thread(self._folder.refresh)
        return "logged in"

    async def aclose(self) -> None:
        self._folder.close()

    async def poll(self, intake: Intake) -> float:
        if (stored := intake.cursor) is None:
            # Stored first, so that what comes while the login is being mended counts as new.
            intake.advance(stored := asdict(_Position(self._started_at)))
        position = _Position(**stored)
        position.unfetched = list(position.unfetched)
        await self._follow_changes(position, intake)
        uids = await in_thread(partial(self._folder.uids_after, position.last_uid))
        if position.first_seen_uid is None:
            position.first_seen_uid = max(uids, default=0)
        if self._polls % _POLLS_BETWEEN_RETRIES == 0:
            uids = [*position.unfetched, *uids]
        self._polls += 1
        if asdict(position) != stored:
            intake.advance(asdict(position))
        if uids:
            self._old = set(intake.marks()) if self._old is None else self._old
            await _Pass(self._folder, intake, position, self._old).over(uids)
        return self._every

    async def _follow_changes(self, position: _Position, intake: Intake) -> None:
        """Start from the first message again if the UIDs, the folder or `since` have changed."""
        account, validity = self._account, await in_thread(self._folder.refresh)
        numbering = digest([account.host, account.user, self._name, validity])[:16]
        has_new_since = self._since and self._since.isoformat() != position.since
        if has_new_since:
            intake.unmark(intake.marks())
            position.since, self._old = str(self._since), None
        if has_new_since or numbering != position.numbering:
            for uid in position.unfetched:
                await _settle_unfetched(intake, position, uid)
            position.numbering, position.last_uid, position.unfetched = numbering, 0, []
            position.first_seen_uid = position.first_seen_uid and 0


class _Pass:
    """Deals with the messages that one poll found, in the order of their UIDs."""

    def __init__(
        self, folder: MailFolder, intake: Intake, position: _Position, old: set[str]
    ) -> None:
        self._folder, self._intake, self._position, self._old = folder, intake, position, old
        self._turns = Turns(position.turns)
        self._saved_at = time.monotonic()
        self._failed: set[int] = set()

    async def over(self, uids: list[int]) -> None:
        left_alone = 0
        for start in range(0, len(uids), _PAGE):
            page = uids[start : start + _PAGE]
            summaries = await self._summaries(page)
            old = await self._leave_old(summaries)
            left_alone += len(old)
            for uid in page:
                if uid in summaries and uid not in old:
                    await self._take(uid, summaries[uid])
                if uid in self._position.unfetched and uid not in self._failed:
                    self._position.unfetched.remove(uid)
                    if uid in summaries:  # One that was deleted unread stays on show.
                        await _settle_unfetched(self._intake, self._position, uid)
                self._position.last_uid = max(uid, self._position.last_uid)
                if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                    self._save()
        self._save()
        if left_alone:
            log.warning("warning: %s left alone; %s", _count_of_old(left_alone), _HOW_TO_TAKE)

    def _save(self) -> None:
        self._position.turns, self._saved_at = self._turns.to_json(), time.monotonic()
        self._intake.advance(asdict(self._position))

    async def _summaries(self, uids: list[int]) -> dict[int, Summary]:
        """Fetch summaries, in halves if a damaged message makes the server refuse them all."""
        try:
            return await in_thread(partial(self._folder.summaries, uids))
        except NotFetched as error:
            if half := len(uids) // 2:
                return await self._summaries(uids[:half]) | await self._summaries(uids[half:])
            await self._hold_unfetched(uids[0], f"message {uids[0]}", error)
            return {}

    async def _leave_old(self, summaries: dict[int, Summary]) -> set[int]:
        """Record the old mail among these as left alone, and return its UIDs."""
        marks = await in_thread(lambda: {uid: _mark(each) for uid, each in summaries.items()})
        old = {u for u, x in summaries.items() if marks[u] in self._old or self._is_early(u, x)}
        if old:
            key = digest([self._position.numbering, self._position.since, sorted(old)])
            arrival = Arrival(key, _count_of_old(len(old)))
            record = await self._intake.skip(arrival, f"old mail is left alone; {_HOW_TO_TAKE}")
            for mark in {marks[uid] for uid in old} - self._old:
                self._intake.mark(mark, record)
                self._old.add(mark)
        return old

    def _is_early(self, uid: int, summary: Summary) -> bool:
        position = self._position
        if position.since:
            return summary.received < datetime.fromisoformat(position.since).timestamp()
        was_there = uid <= (position.first_seen_uid or 0)
        return summary.received < position.started_at - (0 if was_there else _CLOCK_ERROR)

    async def _take(self, uid: int, summary: Summary) -> None:
        if summary.size > MAX_ARRIVAL_BYTES:
            named, limit = examine(summary.headers), MAX_ARRIVAL_BYTES // 2**20
            problem = f"it is larger than the limit of {limit} MB, and was left in the mailbox"
            error = FileError(problem, fix="have it sent in parts, and dismiss this one")
            await self._intake.refuse(Arrival(f"large {named.key}", named.label), error)
            return
        try:
            content = await in_thread(partial(self._folder.content, uid))
        except NotFetched as error:
            await self._hold_unfetched(uid, examine(summary.headers).label, error)
            return
        if content is not None:
            mail = await in_thread(partial(examine, content))
            await hand_over(mail, content, self._intake, self._turns)

    async def _hold_unfetched(self, uid: int, label: str, error: NotFetched) -> None:
        position = self._position
        held = await self._intake.refuse(Arrival(_uid_key(position, uid), label), error)
        if held.state in HELD:  # Otherwise it has been dismissed.
            self._failed.add(uid)
            position.unfetched = sorted({*position.unfetched, uid})


async def _settle_unfetched(intake: Intake, position: _Position, uid: int) -> None:
    await intake.skip(Arrival(_uid_key(position, uid), ""), "it was asked for again")


def _mark(summary: Summary) -> str:
    """Name a mail by its headers. Those without a date fit many mails, so its size then counts."""
    has_date = re.search(rb"^date:", summary.headers, re.IGNORECASE | re.MULTILINE)
    return digest([examine(summary.headers).key, None if has_date else summary.size])[:24]


def _uid_key(position: _Position, uid: int) -> str:
    return f"uid {position.numbering} {uid}"


def _count_of_old(count: int) -> str:
    return "1 earlier mail" if count == 1 else f"{count:,} earlier mails"
