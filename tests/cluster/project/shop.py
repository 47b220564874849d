"""Tools that write what they do to files in $SHOP, where no crash of Lattice can hide it."""

import os
import signal
import time
from pathlib import Path

from lattice.runtime.driving.log import Recorder


def _file(name):
    return Path(os.environ["SHOP"]) / name


def _note(name, line):
    with _file(name).open("a") as file:
        file.write(f"{line}\n")


def pay(n: int) -> str:
    _note("paid", f"{n} {os.getpid()}")
    time.sleep(float(os.environ.get("PAY_SECONDS", 0)))
    while _file("hold").exists():
        time.sleep(0.02)
    _note("returned", n)
    return f"receipt {n}"


def pay_in_cents(n: int) -> int:
    return len(pay(n))


def look(n: int, note: str = "") -> int:
    _note("looked", f"{n} {os.getpid()}")
    if n == 666:
        os.kill(os.getpid(), signal.SIGKILL)
    if note:
        raise ValueError(f"cannot look up {note}")
    while _file("hold-looks").exists():
        time.sleep(0.02)
    return n


_sync = Recorder.sync


async def _sync_then_freeze(recorder, *turns):
    """With the file `freeze`, the process stops between a call's intent and the call."""
    await _sync(recorder, *turns)
    if _file("freeze").exists():
        _file("freeze").unlink()
        os.kill(os.getpid(), signal.SIGSTOP)


if os.environ.get("MAY_FREEZE"):
    Recorder.sync = _sync_then_freeze
