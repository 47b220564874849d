"""Tells a live owner from a dead or frozen one, by the database's clock.

A journal has one lease for all its runs, and a thread that renews it. A lease that lapses only lets
others claim the runs: it is the claim that shuts the old writer out.
"""

import secrets
import threading
from contextlib import suppress
from functools import cached_property

from lattice.journal.postgres.database import PostgresDatabase
from lattice.lir.errors import JournalError

LEASE_SECONDS = 5.0
_RENEWALS_A_TERM = 5

_RENEW = """
INSERT INTO leases VALUES (?, clock_timestamp(), make_interval(secs => ?))
ON CONFLICT (owner) DO UPDATE SET renewed = excluded.renewed"""


class Leases:
    """Renews this process's lease, and tells whether others' have run out."""

    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database
        self._name = secrets.token_hex(8)
        self._is_closed = threading.Event()
        self._renewer = threading.Thread(target=self._keep, name="lattice-lease", daemon=True)

    @cached_property
    def me(self) -> str:
        """Return this owner's name. The lease is taken on first use, so reading writes nothing."""
        with self._database.apart():
            self._renew()
        self._renewer.start()
        return self._name

    def is_me(self, owner: str | None) -> bool:
        return owner == self._name

    def is_alive(self, owner: str | None) -> bool:
        if owner is None or self.is_me(owner):
            return owner is not None
        return bool(self._database.value("SELECT is_alive(?)", owner))

    def prune(self) -> None:
        self._database.write("DELETE FROM leases WHERE NOT is_alive(owner)")

    def close(self) -> None:
        self._is_closed.set()
        if self._renewer.is_alive():
            self._renewer.join(LEASE_SECONDS)

    def _keep(self) -> None:
        while not self._is_closed.wait(LEASE_SECONDS / _RENEWALS_A_TERM):
            with suppress(JournalError):  # Those who write runs report it.
                self._renew()
        with suppress(JournalError):  # Then it lapses.
            self._database.write("DELETE FROM leases WHERE owner = ?", self._name)

    def _renew(self) -> None:
        self._database.write(_RENEW, self._name, LEASE_SECONDS)
