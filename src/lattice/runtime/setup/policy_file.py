"""The policies of lattice.toml, which are read again whenever the file changes."""

import os
from pathlib import Path

from lattice.lir.program import Policy
from lattice.runtime.setup.config import FILE_NAME, load_policies


class PolicyFile:
    """Follows one lattice.toml. With none, it follows the one that may yet be written here."""

    def __init__(self, path: Path | None) -> None:
        self._path = str(path or Path.cwd() / FILE_NAME)
        self._version: object = None
        self._policies: tuple[Policy, ...] = ()

    def current(self) -> tuple[Policy, ...]:
        """Return the policies. A file that has gone lifts none, and a broken one raises."""
        try:
            status = os.stat(self._path)  # noqa: PTH116 (before each call, so it must be quick)
        except OSError:
            return self._policies
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if version != self._version:
            self._policies, self._version = load_policies(Path(self._path)), version
        return self._policies
