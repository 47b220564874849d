"""The project's people: their tokens, and handing their questions on to others."""

import hashlib
import secrets
import time
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from lattice.contracts.access_tokens import TokenRecord
from lattice.contracts.mailbox import RequestRecord
from lattice.lir.errors import UsageError, suggest
from lattice.lir.people import People
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people import mailbox
from lattice.runtime.people.assignees import assignment_of, why_unanswerable

_TOKEN_START = "lat_"
_SAVING_SECONDS = 2
"""A file that has only just changed may be half written."""


class Waiting(NamedTuple):
    """How many open questions one person or group has."""

    assignee: str
    questions: int
    unanswerable: int
    """Those for which too few people are left."""


class Directory:
    """Reads `[people]`, issues and revokes their tokens, and reassigns questions."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def current(self) -> People:
        """Return the people as lattice.toml names them now."""
        return self._engine.people()

    def issue_token(self, person: str) -> str:
        """Make a token for a person and store its hash. The token cannot be read back later."""
        if person not in (people := self.current()):
            fix = suggest(person, people.groups) if people.listed else people.fix_for(person)
            raise UsageError(f"there is no person `{person}`", fix=fix, code="unknown_person")
        token, journal = _TOKEN_START + secrets.token_urlsafe(32), self._engine.journal
        with journal.transaction(durable=True):
            journal.access_tokens.add(TokenRecord(_digest(token), person, time.time()))
        return token

    def tokens(self) -> list[TokenRecord]:
        return self._engine.journal.access_tokens.all()

    def revoke_tokens(self, named: str) -> list[TokenRecord]:
        """Revoke all of a person's tokens, or the one with this id, and return them."""
        found = [t for t in self.tokens() if named in (t.person, t.id)]
        if not found:
            problem = f"`{named}` is neither a token's id nor a person who has a token"
            raise UsageError(problem, fix="`lattice people` lists them", code="unknown_token")
        with (journal := self._engine.journal).transaction(durable=True):
            for token in found:
                journal.access_tokens.remove(token.digest)
        return found

    def revoke_departed(self) -> None:
        """Revoke the tokens of those removed from lattice.toml, lest a namesake inherit them.

        A file that is older than a token may be a copy that has yet to learn of its person.
        """
        if not (tokens := self.tokens()) or not (path := self._engine.bindings.path):
            return
        people = self.current()
        try:
            edited_at = path.stat().st_mtime
        except OSError:
            return
        # One that names nobody is more likely another project's, on the same journal.
        if people.listed and edited_at < time.time() - _SAVING_SECONDS:
            for token in tokens:
                if token.person not in people and token.issued_at < edited_at:
                    self.revoke_tokens(token.id)

    def holder_of(self, token: str) -> str | None:
        """Return the person to whom a token was issued, unless it has been revoked."""
        if not token.startswith(_TOKEN_START):
            return None
        return self._engine.journal.access_tokens.person_with(_digest(token))

    def waiting(self) -> list[Waiting]:
        """Count the open questions of each assignee."""
        requests, people = self._engine.journal.requests, self.current()
        counts, stuck = Counter[str](), Counter[str]()
        for name in requests.assignees():
            for request in filter(mailbox.is_open, requests.open_for([name])):
                counts[name] += 1
                stuck[name] += bool(_objection(request, people))
        return [Waiting(name, count, stuck[name]) for name, count in counts.items()]

    def reassign(self, source: str, target: str) -> int:
        """Give `target` one question, or all those of an assignee, and return how many they were.

        None is moved unless all can be. A question never leaves a group that a policy relies on.
        """
        journal, people = self._engine.journal, self.current()
        if source in journal.requests.assignees():
            ids = [each.request_id for each in journal.requests.open_for([source])]
        elif named := journal.requests.get(mailbox.whole_id(journal, source)):
            mailbox.require_open(named)
            ids = [named.request_id]
        else:
            problem = f"`{source}` is neither a question's id nor an assignee of open questions"
            raise UsageError(problem, fix="`lattice people` lists them", code="unknown_request")
        with journal.transaction(durable=True):
            held = [r for r in map(journal.requests.hold, ids) if r and mailbox.is_open(r)]
            for request in held:
                moved = replace(request, assignee=target)
                if problem := _objection(moved, people):
                    raise UsageError(problem, where=request.request_id, code="unknown_assignee")
                journal.requests.amend(moved)
        return len(held)


def _objection(request: RequestRecord, people: People) -> str:
    """Say why a request's present assignee cannot answer it, or return nothing if they can."""
    if not (request.assignee and (assignment := assignment_of(request))):
        return "it has no assignee, so any reviewer can answer it"
    failure = why_unanswerable(replace(assignment, assignee=request.assignee), people)
    return failure.message if failure else ""


def _digest(token: str) -> str:
    """Hash a token. It is 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()
