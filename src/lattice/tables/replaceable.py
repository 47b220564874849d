"""Remembers which files hold nothing that Lattice lacks, so that they may be written over.

Such a file is one that Lattice wrote and nobody has changed, or one whose corrections have been
learned. Each is an empty note in the cache, named by the hash of the file's bytes. A missing note
only means that the file's rows must be compared with the journal.
"""

import hashlib
from contextlib import suppress
from pathlib import Path

from lattice.util.cache import cache_folder
from lattice.util.permissions import private_folder


def mark_replaceable(file: Path) -> None:
    with suppress(OSError):
        note = _note_for(file)
        private_folder(note.parent)
        note.touch()


def is_replaceable(file: Path) -> bool:
    with suppress(OSError):
        return _note_for(file).exists()
    return False


def _note_for(file: Path) -> Path:
    with file.open("rb") as content:
        return cache_folder() / "written" / hashlib.file_digest(content, "sha256").hexdigest()
