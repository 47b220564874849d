"""The sections of lattice.toml that are read again whenever the file changes."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from lattice.lir.people import People
from lattice.lir.program import Policy
from lattice.runtime.setup.config import FILE_NAME, load_section
from lattice.runtime.setup.people_settings import people_in

_T = TypeVar("_T")


class LiveSection(Generic[_T]):
    """Follows one lattice.toml. With none, it follows the one that may yet be written here."""

    def __init__(self, path: Path | None, load: Callable[[Path], _T], empty: _T) -> None:
        self._path = str(path or Path.cwd() / FILE_NAME)
        self._load = load
        self._version: object = None
        self._value = empty

    def current(self) -> _T:
        """Return the section. A file that has gone changes nothing, and a broken one raises."""
        if self._version is None and not os.access(self._path, os.F_OK):  # Cheaper than raising.
            return self._value
        try:
            status = os.stat(self._path)  # noqa: PTH116 (before each call, so it must be quick)
        except OSError:
            return self._value
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if version != self._version:
            self._value, self._version = self._load(Path(self._path)), version
        return self._value


def live_policies(path: Path | None) -> LiveSection[tuple[Policy, ...]]:
    return LiveSection(path, lambda file: load_section(file, "policies").policies, ())


def live_people(path: Path | None) -> LiveSection[People]:
    return LiveSection(path, lambda file: people_in(load_section(file, "people").people), People())
