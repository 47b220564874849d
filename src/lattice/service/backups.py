"""Backing the journal up, restoring it, and releasing the calls that a restore holds."""

import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lattice.journal import backups, restoring
from lattice.journal.sql import SqlJournal
from lattice.lir.errors import UsageError
from lattice.runtime.driving.engine import Engine
from lattice.runtime.ledger.backfill import fill_ledger
from lattice.runtime.storage.placement import local_placement


@dataclass(frozen=True)
class Backup:
    """A backup that has been written and verified."""

    path: Path
    runs: int
    unfinished_runs: int
    batches: int


@dataclass(frozen=True)
class Restore:
    """What the journal holds after a restore."""

    runs: int
    unfinished_runs: int
    batches: int
    held_since: float | None
    """The backup's time, if calls that may have been made since then are now put in doubt."""
    replaced: Path | None
    """Where the journal that was there is kept."""


class Backups:
    """Backs up and restores the journal that a service uses."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def take(self, target: Path) -> Backup:
        """Write a backup to a new file, or into a folder under a name with the time.

        It has a connection of its own, so it may be called in any thread.
        """
        where, path = self._engine.where, target.expanduser().absolute()
        if not where.may_exist():
            fix = "run it in the project's folder, or give its lattice.toml"
            raise UsageError("there is no journal to back up", where=str(where), fix=fix)
        if path.is_dir():
            path /= time.strftime("lattice-%Y%m%d-%H%M%S.db")
        if where.path and str(path.resolve()).startswith(str(where.path)):
            fix = "put it on another disk"
            raise UsageError("that name belongs to the journal", where=str(path), fix=fix)
        with closing(where.open()) as journal:
            assert isinstance(journal, SqlJournal)
            return Backup(path, *backups.back_up(journal, path))

    def restore(self, backup: Path) -> Restore:
        """Put a backup in the journal's place. Raise if any process is using the journal."""
        where, backup = self._engine.where, backup.expanduser()
        home = where.path or local_placement(where.config).path
        if home is None or not (where.path or where.journal):
            raise UsageError("a journal in memory cannot be restored", fix="give `journal` a path")
        if not backup.is_file():
            fix = "give a file that `lattice backup` wrote"
            raise UsageError("there is no such backup", where=str(backup), fix=fix)
        self._engine.close_journal()
        if where.journal is None:
            restored = restoring.restore_file(backup, home, fill_ledger)
        else:
            with closing(where.open()) as journal:
                assert isinstance(journal, SqlJournal)
                restored = restoring.restore_database(backup, journal, home, fill_ledger)
        return Restore(*restored.contents, restored.held_since, restored.replaced)

    def release(self, *, everything: bool) -> int:
        """Let new work make calls after a restore. Return how many runs and batches stay held.

        Whatever is unfinished may have been finished in the lost journal, so it needs `everything`.
        """
        return self._engine.journal.holds.release(everything=everything)
