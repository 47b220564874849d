"""Tells a live owner from a dead one.

An open journal holds an OS lock on a file named after it. The lock dies with its process, so a
killed run can be claimed at once, with no lease to wait out.
"""

import secrets
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from lattice.lir.errors import JournalError
from lattice.util.permissions import private_folder


class LockFileOwners:
    """Names this process as an owner, by an OS lock that dies with it."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._name = secrets.token_hex(8)
        self._held: FileLock | None = None
        self._seen_alive: set[str] = set()

    @cached_property
    def me(self) -> str:
        """Return this owner's name. The lock is taken on first use, so reading writes nothing."""
        if self._folder is not None:
            if self._retired.exists():
                raise JournalError(
                    "this journal was copied to PostgreSQL, and running in both would repeat calls",
                    where=str(self._retired),
                    fix="name that database under [journal], or to give it up, delete this file",
                    code="journal_copied",
                )
            try:
                private_folder(self._folder)
                self._held = self._lock(self._name)
                self._held.acquire()
            except OSError as error:
                raise self._explained(error) from None
        return self._name

    def retire(self) -> None:
        """From now on, let no process own a run here. The journal can still be read."""
        try:
            self._retired.touch(0o600)
        except OSError as error:
            raise self._explained(error) from None

    @property
    def _retired(self) -> Path:
        return Path(f"{self._folder}.copied")

    def is_me(self, owner: str | None) -> bool:
        return owner == self._name

    def is_alive(self, owner: str | None) -> bool:
        if owner is None or self.is_me(owner):
            return owner is not None
        # Another process may hold the lock for an instant, asking the same question. Waiting for
        # it blocks this one's runs, so it is done only the first time.
        patience = 0 if owner in self._seen_alive else 0.05
        try:
            with self._lock(owner).acquire(timeout=patience, poll_interval=0.005):
                pass
        except Timeout:
            self._seen_alive.add(owner)
            return True
        except OSError as error:
            raise self._explained(error) from None
        self._forget(owner)
        return False

    def has_others(self) -> bool:
        """Tell whether another live process has written runs here."""
        locks = self._folder.glob("*") if self._folder else ()
        return any(not self.is_me(lock.name) and self.is_alive(lock.name) for lock in locks)

    def close(self) -> None:
        if self._held is not None:
            self._held.release()
            self._forget(self._name)

    def _lock(self, owner: str) -> FileLock:
        assert self._folder is not None
        return FileLock(self._folder / owner, mode=0o600, thread_local=False)

    def _explained(self, error: OSError) -> JournalError:
        return JournalError(
            f"the journal cannot be locked: {error.strerror}",
            where=str(self._folder),
            fix="check the folder's permissions, and that its disk is not full",
        )

    def _forget(self, owner: str) -> None:
        with suppress(OSError):
            Path(self._lock(owner).lock_file).unlink()
