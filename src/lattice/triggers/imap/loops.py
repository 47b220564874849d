"""Notices a sender that answers every mail, but does not mark its answers as automatic.

Such a loop brings one mail after another, each in a later poll, while a person or a billing system
that has many to send mostly sends them together. So each sender has an allowance of turns for a
day. A turn costs more the more its mail is like the one before.
"""

import time
from typing import NamedTuple

from lattice.lir.values import Json, digest
from lattice.triggers.imap.incoming import Incoming

DAY = 86_400
TURNS_ALIKE, TURNS_WITH_NEW_WORDS, TURNS_WITH_NEW_FILES = 10, 30, 200

_ALLOWANCE = 600
_MOST_SENDERS = 1000


class _Sender(NamedTuple):
    """One sender's day: when it began, what it has cost, and the latest mail."""

    since: float
    spent: int
    words: str
    files: str


class Turns:
    """Counts turns during one poll. `stored` is what `to_json` gave after the poll before."""

    def __init__(self, stored: dict[str, Json]) -> None:
        senders = {name: _Sender(*each) for name, each in stored.items()}
        self._senders = {name: x for name, x in senders.items() if x.since > time.time() - DAY}
        self._counted: set[str] = set()

    def is_one_too_many(self, mail: Incoming) -> bool:
        """Count a new mail, and tell whether its sender is over the allowance."""
        name = digest((mail.thread["reply_to"] or "").lower())[:12]
        last = self._senders.pop(name, None) or _Sender(time.time(), 0, mail.words, mail.files)
        turns = TURNS_ALIKE if mail.words == last.words else TURNS_WITH_NEW_WORDS
        if mail.files and (mail.files != last.files or not last.spent):
            turns = TURNS_WITH_NEW_FILES
        spent = last.spent + (0 if name in self._counted else _ALLOWANCE // turns)
        self._senders[name] = _Sender(last.since, spent, mail.words, mail.files)
        self._counted.add(name)
        return spent > _ALLOWANCE

    def to_json(self) -> dict[str, Json]:
        return {name: list(each) for name, each in list(self._senders.items())[-_MOST_SENDERS:]}
