"""Reads documents so that one which kills its reader's process fails alone.

A note in the cache stands for as long as a document is being read. One that outlives its process
names a suspect, which is probed before it is read again.
"""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from lattice.documents import Document
from lattice.lir.errors import FileError
from lattice.util.cache import cache_folder
from lattice.util.crashes import probe
from lattice.util.permissions import private_folder


class GuardedReading:
    """Reads one batch's documents. Once one is found to crash, all the later ones are probed."""

    def __init__(self) -> None:
        self._notes = cache_folder() / "reading"
        self._has_met_a_crash = False
        with suppress(OSError):
            private_folder(self._notes)

    def read(self, content: bytes, reader: Callable[[], Document]) -> Document:
        with _noted(self._notes / hashlib.sha256(content).hexdigest()) as note:
            is_suspect = note.was_left or self._has_met_a_crash
            if is_suspect and (death := probe(reader, only_computes=True).death):
                self._has_met_a_crash = note.stays = True
                problem = f"reading it kills the process ({death})"
                raise FileError(problem, fix="save or print it anew, as a PDF")
            return reader()


@dataclass
class _Note:
    """Says that a document is being read."""

    was_left: bool = False
    """A process that has died had written it."""
    stays: bool = False
    """It is to be left for the next command."""


@contextmanager
def _noted(path: Path) -> Iterator[_Note]:
    """Keep a note during the block. Whoever reads the same bytes meanwhile waits for its lock."""
    note = _Note()
    with ExitStack() as held:
        if sys.platform == "linux":  # Nothing is probed elsewhere.
            import fcntl

            with suppress(OSError):
                file = held.enter_context(path.open("ab", buffering=0))
                fcntl.flock(file, fcntl.LOCK_EX)
                held.callback(fcntl.flock, file, fcntl.LOCK_UN)  # A forked copy may have it open.
                note.was_left = file.seek(0, os.SEEK_END) > 0
                held.callback(_withdraw, note, path, file)
                file.truncate(1)
        yield note


def _withdraw(note: _Note, path: Path, file: BinaryIO) -> None:
    if not note.stays:
        with suppress(OSError):
            file.truncate(0)  # For those who have it open, and wait.
            path.unlink()
