"""Looks at a journal without creating, merging or upgrading it."""

from contextlib import closing
from typing import NamedTuple

from lattice.contracts.holds import EVERYTHING
from lattice.journal.sql.access_tokens import SqlAccessTokens
from lattice.journal.sql.database import Database
from lattice.journal.sql.holds import SqlHolds
from lattice.journal.sqlite import migrations as sqlite_migrations
from lattice.journal.sqlite.database import SqliteDatabase
from lattice.lir.errors import needing_extra
from lattice.runtime.storage.placement import Placement


class JournalHealth(NamedTuple):
    """What a journal that can be read holds."""

    version: int = 0
    """Its format, or 0 if it has yet to be made."""
    is_current: bool = False
    token_holders: frozenset[str] = frozenset()
    is_held: bool = False
    """A restore has left a hold on every call."""


def health_of(where: Placement) -> JournalHealth:
    """Read a journal's format. Raise if it is out of reach, damaged, or too new."""
    if where.journal:
        with needing_extra("cluster", "a journal in PostgreSQL"):
            from lattice.journal.postgres import migrations
            from lattice.journal.postgres.database import PostgresDatabase
        with closing(PostgresDatabase(where.journal.address())) as server:
            return _health(server, migrations.usable_version(server), len(migrations.MIGRATIONS))
    if where.path is None or not where.path.exists():
        return JournalHealth()
    with closing(SqliteDatabase(where.path, upgrades=False)) as file:
        version = file.version()
        if file.value("PRAGMA quick_check(1)") != "ok":
            raise file.damaged()
        return _health(file, version, len(sqlite_migrations.MIGRATIONS))


def _health(database: Database, version: int, latest: int) -> JournalHealth:
    if version != latest:
        return JournalHealth(version)
    holders = frozenset(each.person for each in SqlAccessTokens(database).all())
    return JournalHealth(version, True, holders, SqlHolds(database).since([EVERYTHING]) is not None)
