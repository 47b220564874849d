"""Finds which piece of work kills a process, without letting it harm the others.

A process that died cannot say why, and a person's `kill -9` looks just like the system's. So
nothing is blamed for a death. Work that was under way is *probed*: tried in a forked copy of the
process, whose death the original lives to see.
"""

import asyncio
import faulthandler
import os
import pickle
import signal
import stat
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple, NoReturn

PROBE_SECONDS = 600.0

_POLL_SECONDS = 0.005
_ORPHAN_POLL_SECONDS = 0.05
_STALL_SECONDS, _IDLE_TICKS, _MOST_STALLS = 1.5, 2, 4


class Probe(NamedTuple):
    """What came of trying work in a copy. With neither, it raised, or could not be tried."""

    death: str | None = None
    """How the copy died."""
    result: object = None


class _Stalled(Exception):
    """The copy waits for a lock that another thread held at the fork, as during an import."""


def probe(
    work: Callable[[], object], seconds: float = PROBE_SECONDS, *, only_computes: bool = False
) -> Probe:
    """Try work in a copy. A death counts if it recurs, as a person may have killed the first.

    If the work `only_computes`, a copy that uses no processor time is stuck, and is made anew.
    """
    if sys.platform != "linux":  # Elsewhere, system libraries themselves crash after a fork.
        return Probe()
    with suppress(OSError):
        for _ in range(_MOST_STALLS):
            with suppress(_Stalled):
                first = _try_in_copy(work, seconds, only_computes)
                return _try_in_copy(work, seconds, only_computes) if first.death else first
    return Probe()


def _try_in_copy(work: Callable[[], object], seconds: float, only_computes: bool) -> Probe:
    parent, give_up = os.getpid(), time.monotonic() + seconds
    ticks, look_at, is_stalled = 0, time.monotonic() + _STALL_SECONDS, False
    with TemporaryFile() as report:
        if (child := os.fork()) == 0:
            _work_in_copy(work, parent, report)
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            if only_computes and time.monotonic() > look_at:
                before, ticks = ticks, _processor_ticks(child)
                is_stalled = ticks - before <= _IDLE_TICKS
                look_at = time.monotonic() + _STALL_SECONDS
            if is_stalled or time.monotonic() > give_up:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
                if is_stalled:
                    raise _Stalled
                return Probe()
            time.sleep(_POLL_SECONDS)
        report.seek(0)
        with suppress(EOFError):  # The work may exit with any status, 0 included.
            return Probe(result=pickle.load(report))
    code = os.waitstatus_to_exitcode(ended[1])
    return Probe(
        f"exit status {code}" if code >= 0 else f"signal {-code}: {signal.strsignal(-code)}"
    )


def _processor_ticks(process: int) -> int:
    """Return the user and system time that a process has had, in hundredths of a second."""
    fields = Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()
    return int(fields[11]) + int(fields[12])


def _work_in_copy(work: Callable[[], object], parent: int, report: IO[bytes]) -> NoReturn:
    result = pickle.dumps(None)
    try:
        _detach()
        threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
        result = pickle.dumps(work())
    finally:
        try:
            report.write(result)
            report.flush()
        finally:
            os._exit(0)


def _detach() -> None:
    """Keep the copy from writing to the original's connections, or acting on its signals."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in [int(each.name) for each in Path("/proc/self/fd").iterdir()]:
        with suppress(OSError):
            mode = os.fstat(descriptor).st_mode
            if descriptor <= 2 or stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode):
                os.dup2(nowhere, descriptor)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_ORPHAN_POLL_SECONDS)
    os._exit(0)


class SharedChild:
    """Admits calls to a child process that serves several at once, and that one of them may kill.

    All the calls that lose it are retried one at a time, so that only the guilty one fails again.
    """

    def __init__(self) -> None:
        self._lost: set[Hashable] = set()
        self._door = asyncio.Lock()
        self._inside = 0
        self._is_empty = asyncio.Event()

    def lost_by(self, call: Hashable) -> None:
        """Note that the child died during this call."""
        self._lost.add(call)

    @asynccontextmanager
    async def turn(self, call: Hashable) -> AsyncIterator[None]:
        async with self._door:
            if call in self._lost:
                self._lost.remove(call)
                if self._inside:
                    await self._is_empty.wait()
                yield
                return
            self._inside += 1
            self._is_empty.clear()
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._is_empty.set()
