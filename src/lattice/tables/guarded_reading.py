"""Reads documents so that one which kills its reader's process fails alone.

A note in the cache stands for as long as a document is being read. One that outlives its process
names a suspect, which is probed before it is read again.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress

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
        note, is_suspect = self._notes / hashlib.sha256(content).hexdigest(), False
        try:
            note.touch(exist_ok=False)
        except OSError as error:
            is_suspect = isinstance(error, FileExistsError)
        if (is_suspect or self._has_met_a_crash) and (death := probe(reader).death):
            self._has_met_a_crash = True  # Its note stays, for the next command.
            problem = f"reading it kills the process ({death})"
            raise FileError(problem, fix="save or print it anew, as a PDF")
        try:
            return reader()
        finally:
            with suppress(OSError):
                note.unlink()
