"""The cache on disk. All of it can be made again, so what cannot be read or kept is let go."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from lattice.heads.arrays import Arrays
from lattice.heads.version import HEADS_VERSION
from lattice.util.cache import cache_folder
from lattice.util.permissions import private_folder

MOST_BYTES = 1 << 30


class DiskCache:
    """Keeps arrays and notes by key, and deletes the least recently used past a size."""

    def __init__(self, cache: Path | None) -> None:
        self.root = cache or cache_folder()
        self._folder = self.root / "heads"

    def read(self, key: str) -> Arrays | None:
        file = self._file(key)
        try:
            with file.open("rb") as source, np.load(source, allow_pickle=False) as archive:
                arrays = dict(archive)
        except Exception:  # Damage can surface as nearly anything, in zipfile or in NumPy.
            return None
        with suppress(OSError):
            os.utime(file)
        return arrays

    def write(self, key: str, arrays: Arrays) -> None:
        file = self._file(key)
        with suppress(OSError):
            _replace(file, lambda target: np.savez(target, allow_pickle=False, **arrays))
            self._trim(file)

    def read_note(self, key: str) -> list[str]:
        try:
            return [str(each) for each in json.loads((self._folder / f"{key}.json").read_bytes())]
        except (OSError, ValueError, TypeError):
            return []

    def write_note(self, key: str, note: list[str]) -> None:
        with suppress(OSError):
            data = json.dumps(note).encode()
            _replace(self._folder / f"{key}.json", lambda target: target.write(data))

    def _file(self, key: str) -> Path:
        return self._folder / f"{key}-v{HEADS_VERSION}.npz"

    def _trim(self, keep: Path) -> None:
        """Delete what was used longest ago."""
        files = [(each.stat(), each) for each in self._folder.iterdir() if each.suffix != ".json"]
        total = 0
        for about, file in sorted(files, key=lambda each: -each[0].st_mtime_ns):
            total += about.st_size
            if total > MOST_BYTES and file != keep:
                file.unlink(missing_ok=True)


def _replace(file: Path, write: Callable[[IO[bytes]], object]) -> None:
    private_folder(file.parent)
    handle, partial = tempfile.mkstemp(".partial", dir=file.parent)
    try:
        with os.fdopen(handle, "wb") as target:
            write(target)
        Path(partial).replace(file)
    finally:
        Path(partial).unlink(missing_ok=True)
