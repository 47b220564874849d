"""Checks drafts in child processes.

A proof is pure Python, so in a thread it would slow every run and request, and could not be
stopped. A child is sent a snapshot of the configuration, and loads no tool and no model.
"""

import asyncio
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

Result = TypeVar("Result")

_CHILDREN = 2
_GRACE_SECONDS = 2
"""An unwanted job may run on for this long, since most end sooner than a new child starts."""
_LENGTH_BYTES = 8


class Superseded(Exception):
    """Nobody is waiting for the job any more."""


class CheckerPool:
    """A few child processes, each started when it is first needed and kept for the next job."""

    def __init__(self) -> None:
        self._turns = asyncio.Semaphore(_CHILDREN)
        self._idle: list[asyncio.subprocess.Process] = []

    async def run(self, job: Callable[[], Result], unwanted: asyncio.Future[object]) -> Result:
        """Do a job that can be pickled. Once `unwanted` is done, drop it and raise `Superseded`."""
        async with self._turns:
            if unwanted.done():
                raise Superseded
            self._idle = [each for each in self._idle if each.returncode is None]
            child = self._idle.pop() if self._idle else await _start()
            reply = asyncio.create_task(_ask(child, job))
            try:
                either: list[asyncio.Future[Any]] = [reply, unwanted]
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                if not (await asyncio.wait([reply], timeout=_GRACE_SECONDS))[0]:
                    raise Superseded
                outcome = reply.result()
            except BaseException:
                reply.cancel()
                await _stop(child)
                raise
            self._idle.append(child)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def aclose(self) -> None:
        while self._idle:
            await _stop(self._idle.pop())


async def _start() -> asyncio.subprocess.Process:
    # With -P, a project's own `queue.py` is not taken for the standard library's.
    return await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


async def _stop(child: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
    await child.wait()


async def _ask(child: asyncio.subprocess.Process, job: Callable[[], Result]) -> Result | Exception:
    assert child.stdin and child.stdout
    child.stdin.write(pickle.dumps(job))
    length = int.from_bytes(await child.stdout.readexactly(_LENGTH_BYTES))
    outcome: Result | Exception = pickle.loads(await child.stdout.readexactly(length))
    return outcome


def _serve() -> None:
    """Do each job that comes on standard input, until the server closes it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the server's to handle.
    with suppress(EOFError, BrokenPipeError):
        while job := pickle.load(sys.stdin.buffer):
            try:
                outcome = job()
            except Exception as error:
                error.add_note(traceback.format_exc())
                outcome = error
            reply = pickle.dumps(outcome)
            sys.stdout.buffer.write(len(reply).to_bytes(_LENGTH_BYTES) + reply)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
