"""The journal as a whole: where it is, whether it works, pruning it and copying it."""

import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from lattice.contracts.holds import EVERYTHING
from lattice.contracts.mailbox import RequestRecord
from lattice.lir.errors import JournalError, UsageError
from lattice.runtime.actions.pruning import Pruned, prune
from lattice.runtime.driving.engine import Engine
from lattice.runtime.ledger.backfill import fill_ledger
from lattice.runtime.setup.config import find_config
from lattice.runtime.storage.journal_setup import copy_into
from lattice.runtime.storage.placement import Placement, journal_path, local_placement


class Storage:
    """Maintains the journal that a service uses."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def location(self) -> str:
        """Return the journal's path, or its URL without the password."""
        return str(self._engine.where)

    @property
    def has_cluster(self) -> bool:
        return self._engine.where.cluster is not None

    def require_readable(self) -> None:
        """Raise if the journal cannot be opened or read."""
        self._engine.journal.has_program("")

    def mark_in_use(self) -> float | None:
        """Keep a restore from replacing the journal. Return the time of a hold on all calls."""
        with suppress(JournalError):  # A journal that can only be read may still be served.
            self._engine.journal.mark_in_use()
        with suppress(JournalError):  # One that cannot be opened is reported to each request.
            return self._engine.journal.holds.since([EVERYTHING])
        return None

    async def sync(self) -> None:
        """Wait until all that has been recorded would survive a power cut."""
        await self._engine.recorder.sync()

    def prune(self, older_than_seconds: float, *, force: bool) -> Pruned:
        """Delete the runs that ended at least this long ago, and are no longer needed."""
        return prune(self._engine, time.time() - older_than_seconds, force=force)

    def unlearned(self, workflow: str) -> list[RequestRecord]:
        """Return the corrections that keep their runs from being pruned."""
        return self._engine.journal.requests.unlearned(workflow)

    def mark_learned(self, corrections: Iterable[RequestRecord]) -> None:
        with self._engine.journal.transaction():
            self._engine.journal.requests.mark_learned([each.request_id for each in corrections])

    def copy_from(self, source: Path | None) -> tuple[dict[str, int], Path]:
        """Copy a SQLite journal into this PostgreSQL one. Return the counts, and the file."""
        target, config = self._engine.where.journal, self._engine.where.config
        path = journal_path(source) if source else local_placement(config).path
        if target is None:
            fix = 'add [journal] to it, with url_env = "LATTICE_DATABASE" or a `url`'
            raise UsageError("lattice.toml names no database to copy into", fix=fix)
        if path is None or not path.is_file():
            # What was given is not quoted, as it may be a URL with its password.
            where = "" if source else str(path)
            raise UsageError("there is no journal to copy", where=where, fix="give its file's path")
        with closing(Placement(path).open()) as journal:
            fill_ledger(journal)
        return copy_into(target, path)._asdict(), path


def default_config(workflow: Path | None = None) -> Path | None:
    """Return the lattice.toml beside the workflow or in the current folder, if there is one."""
    return find_config(workflow)
