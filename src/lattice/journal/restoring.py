"""Puts a backup in a journal's place, and keeps the journal that was there."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from lattice.journal import backups
from lattice.journal.sql import SqlJournal
from lattice.journal.sqlite import SqliteJournal
from lattice.journal.sqlite.owners import LockFileOwners
from lattice.lir.errors import JournalError

_UNREADABLE = ("journal_damaged", "journal_newer")


class Restored(NamedTuple):
    """What a restore left in the journal."""

    contents: backups.Contents
    held_since: float | None
    """The backup's time, if calls are now held."""
    replaced: Path | None
    """Where the journal that was there is kept."""


Prepare = Callable[[SqlJournal], None]
"""Finishes the upgrade of an older journal."""


def restore_file(backup: Path, path: Path, prepare: Prepare) -> Restored:
    """Restore a SQLite journal, which may be whole, damaged or missing."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _prepared_copy(backup, path, prepare) as copy:
        if LockFileOwners(path.with_name(f"{path.name}-owners")).has_others():
            raise SqlJournal.in_use(str(path))
        if os.path.lexists(path):
            try:
                with closing(SqliteJournal(path)) as journal:
                    return _restore_over(journal, copy, path, prepare)
            except JournalError as error:
                if error.code not in _UNREADABLE:
                    raise
        with backups.scratch_beside(path) as draft:
            copy.snapshot(draft)
            backups.publish(draft, whole := draft.with_name("whole.db"))
            kept = _set_aside(path)
            whole.replace(path)
        return _report(copy, kept)


def restore_database(backup: Path, journal: SqlJournal, home: Path, prepare: Prepare) -> Restored:
    """Restore a journal in PostgreSQL. What it held is kept in a file beside `home`."""
    home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _prepared_copy(backup, home, prepare) as copy:
        return _restore_over(journal, copy, home, prepare)


def replaced_journals(path: Path) -> list[Path]:
    """Return the journals that restores have set aside, and the drafts that killed ones left."""
    patterns = f"{path.stem}.replaced-*.db", f"{backups.SCRATCH_PREFIX}*/*.db"
    return sorted(each for pattern in patterns for each in path.parent.glob(pattern))


@contextmanager
def _prepared_copy(backup: Path, beside: Path, prepare: Prepare) -> Iterator[SqliteJournal]:
    with backups.scratch_beside(beside) as draft, backups.opened_copy(backup, draft) as copy:
        prepare(copy)
        yield copy


def _restore_over(
    journal: SqlJournal, copy: SqliteJournal, home: Path, prepare: Prepare
) -> Restored:
    with ExitStack() as stack:
        stack.enter_context(journal.exclusively())
        prepare(journal)
        draft = stack.enter_context(backups.scratch_beside(home))
        journal.snapshot(draft)
        current = stack.enter_context(closing(SqliteJournal(draft)))
        backups.verify(current, journal.tables.name)
        current.snapshot(unchanged := draft.with_name("unchanged.db"))
        whole = backups.combined(copy, current)
        backups.publish(unchanged, kept := _name_to_keep(home))
        journal.replace_with(whole)
        return _report(whole, kept)


def _set_aside(path: Path) -> Path | None:
    """Keep an unreadable journal under another name. It stays in place until it is replaced, so
    that a crash cannot leave the project with an empty journal.
    """
    kept = _name_to_keep(path)
    for suffix in ("-wal", "-shm"):  # SQLite would apply an old log to the new file.
        if (companion := Path(f"{path}{suffix}")).exists():
            companion.rename(f"{kept}{suffix}")
    if not path.exists():
        return None
    backups.publish(path, kept)
    return kept


def _name_to_keep(path: Path) -> Path:
    stamp = time.strftime("%Y%m%d-%H%M%S")
    return path.with_name(f"{path.stem}.replaced-{stamp}-{os.urandom(2).hex()}.db")


def _report(journal: SqliteJournal, kept: Path | None) -> Restored:
    return Restored(backups.contents_of(journal), journal.holds.since(), kept)
