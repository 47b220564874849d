"""A folder as a source: each file that has stopped changing is an arrival, known by its content.

It polls, since network shares and containers' mounts send no notice of changes. A poll only asks
when each folder last changed. All the files are listed when one has, and otherwise as often as
takes a small share of a core, which finds the files that were overwritten in place.
"""

import hashlib
import os
import stat
import time
from functools import partial
from itertools import islice
from pathlib import Path

from lattice.contracts.arrivals import Payload, stored_key
from lattice.contracts.sources import MAX_ARRIVAL_BYTES, Arrival, Intake
from lattice.lir.errors import ConfigError, FileError
from lattice.triggers.scanning import Entry, changed_at, mark_of, open_for_writing, scan
from lattice.util.threads import in_thread

_POLL_SECONDS, _LONGEST_WAIT = 0.5, 1.0
_SHARE_OF_A_CORE = 0.002
"""What each kind of looking may take: at the folders, at the files, and at who has them open."""
_COARSEST_TIMESTAMP = 2.5
"""Seconds. On some disks, a second change this soon leaves a folder's time as it was."""
_LONGEST_POLL = 10
_UNFINISHED_PDF_SECONDS = 60
_REFUSED_SECONDS = 60
_UNMARKED_TOGETHER = 256


class Folder:
    """Watches a folder and all under it. It never moves, changes or deletes a file."""

    longest_retry = 2.0

    def __init__(self, name: str, path: Path, settle: float) -> None:
        self._name, self._path, self._settle = name, path, settle
        self._root = path
        self._marks: set[str] | None = None
        """The files that have been read, as they then were."""
        self._new: dict[str, tuple[Entry, float]] = {}
        """By mark, each file that is still to be read, and since when it has been as it is."""
        self._refused: dict[str, float] = {}
        """By mark, when to try again each file that could not be opened."""
        self._gone: set[str] = set()
        self._folders: dict[str, int | None] = {}
        self._changed_at = self._scan_at = 0.0
        self._interval = _POLL_SECONDS

    def describe(self) -> str:
        return f"New files in {self._name}"

    def check(self) -> None:
        try:
            os.scandir(self._path).close()
        except OSError as error:
            raise self._unreadable(error) from None

    async def poll(self, intake: Intake) -> float:
        if self._marks is None:
            stored = intake.marks()
            self._refused = {mark: 0 for mark, key in stored.items() if key == stored_key(mark)}
            self._marks = set(stored)
        ready = await in_thread(partial(self._look, self._marks))
        deadline = time.monotonic() + _LONGEST_POLL
        for mark in ready:
            await self._take(intake, mark, self._marks)
            if time.monotonic() > deadline:
                return 0
        # A file that was moved is gone under its old mark before it is read under its new one.
        if self._gone and time.monotonic() - self._changed_at > self._settle + _LONGEST_WAIT:
            gone = set(islice(self._gone, _UNMARKED_TOGETHER))
            intake.unmark(gone)
            self._marks -= gone
            self._gone -= gone
            self._refused = {mark: at for mark, at in self._refused.items() if mark not in gone}
        now = time.monotonic()
        waits = (since + self._settle - now for _, since in self._new.values())
        return min([self._interval, *(wait for wait in waits if wait > 0)])

    async def aclose(self) -> None:
        pass

    def _look(self, known: set[str]) -> list[str]:
        """Return the marks of the files that are ready to be read, oldest first."""
        now, began = time.monotonic(), time.thread_time()
        if any(changed_at(folder) != at for folder, at in self._folders.items()):
            self._changed_at = now
        self._interval = _wait_after(began)
        # A file that is locked or open may stay so for days, so it hastens no scan.
        is_settling = any(now - since < self._settle for _, since in self._new.values())
        may_have_changed = is_settling or now - self._changed_at < _COARSEST_TIMESTAMP
        if not may_have_changed and now < self._scan_at:
            return self._ready(now) if self._new else []
        try:
            self._root = self._path.resolve()
            files, self._folders = scan(self._root)
        except OSError as error:
            self._scan_at = 0
            raise self._unreadable(error) from None
        self._gone = known - files.keys()
        due = {mark for mark, at in self._refused.items() if at <= now and mark in files}
        self._new = {
            mark: (files[mark], self._new[mark][1] if mark in self._new else now)
            for mark in (files.keys() - known) | due
        }
        self._scan_at = now + (time.thread_time() - began) / _SHARE_OF_A_CORE
        return self._ready(now)

    def _ready(self, now: float) -> list[str]:
        settled = sorted(
            (entry.modified, entry.path, mark)
            for mark, (entry, since) in self._new.items()
            if now - since >= self._settle and not entry.is_locked
        )
        began = time.thread_time()
        busy = open_for_writing() if settled else ()
        ready = [mark for _, path, mark in settled if path not in busy]
        if settled and not ready:
            self._interval = max(self._interval, _wait_after(began))
        return ready

    async def _take(self, intake: Intake, mark: str, known: set[str]) -> None:
        entry, since = self._new[mark]
        path = Path(entry.path)
        name = str(path.relative_to(self._root))
        label = os.fsencode(name).decode(errors="backslashreplace")
        try:
            read = await in_thread(partial(_read, path, name, mark))
        except FileError as error:
            record = await intake.refuse(Arrival(mark, label), error)
            self._refused[mark] = time.monotonic() + _REFUSED_SECONDS
        else:
            if read is None:
                self._scan_at = 0
                return
            content, content_hash = read
            if _is_cut_short(content) and time.monotonic() - since < _UNFINISHED_PDF_SECONDS:
                return
            payload = Payload(Path(label).name, content)
            record = await intake.take(Arrival(f"content {content_hash}", label), payload)
            if mark in self._refused:
                intake.unmark([mark])
                del self._refused[mark]
        intake.mark(mark, record)
        known.add(mark)
        del self._new[mark]

    def _unreadable(self, error: OSError) -> ConfigError:
        if isinstance(error, FileNotFoundError):
            return ConfigError("there is no such folder", where=self._name, fix="create it")
        problem = f"the folder cannot be read: {error.strerror}"
        return ConfigError(problem, where=self._name, fix="check its path and its permissions")


def _wait_after(began: float) -> float:
    """Return the wait before a look is repeated, which began at this CPU time of the thread."""
    return min(max(_POLL_SECONDS, (time.thread_time() - began) / _SHARE_OF_A_CORE), _LONGEST_WAIT)


def _read(path: Path, name: str, mark: str) -> tuple[bytes, str] | None:
    """Return a file's content and its hash, or None if it is no longer as the scan saw it."""
    try:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):  # It could lead to any file that the server can read.
            raise FileError("it is a link", fix="put a copy of the file in the folder")
        if status.st_size > MAX_ARRIVAL_BYTES:
            problem = f"it is larger than the limit of {MAX_ARRIVAL_BYTES // 2**20} MB"
            raise FileError(problem, fix="split it")
        content = path.read_bytes()
        is_same = mark_of(name, path.lstat()) == mark
    except FileNotFoundError:
        return None
    except OSError as error:
        fix = "check its permissions, or save it again"
        raise FileError(f"it cannot be read: {error.strerror}", fix=fix) from None
    return (content, hashlib.sha256(content).hexdigest()) if is_same else None


def _is_cut_short(content: bytes) -> bool:
    """Tell whether this is a PDF without its ending, as while a scanner waits for a page."""
    return content.startswith(b"%PDF-") and b"%%EOF" not in content[-2048:]
