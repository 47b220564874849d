"""Replaces a file in one step, or leaves it as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from lattice.lir.errors import FileError

_USUAL_FIX = "check that its folder exists and has room, and that it is not open"


class AtomicFile:
    """A file beside `path`, with its extension. It is gone after its `with` block."""

    def __init__(self, path: Path) -> None:
        self._name = str(path)
        self._target = Path(os.path.realpath(path))
        self.path = self._target.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}")
        self._is_kept = False

    def __enter__(self) -> Self:
        with self.writing():
            if self._target.exists():
                self._target.open("r+b").close()  # Fails if read-only, or open in Excel.
            self.path.touch(exist_ok=False)
            if self._target.exists():
                shutil.copymode(self._target, self.path)
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_kept:
            self.path.unlink(missing_ok=True)

    def create(self) -> None:
        """Make the file itself, empty, and its folder."""
        with self.writing():
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._target.touch()

    def write(self, content: bytes) -> None:
        with self.writing(), self.path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def publish(self, *, keep_on_failure: bool = False) -> None:
        self._is_kept = keep_on_failure
        kept = f"close it in other programs; the results are in {self.path}"
        with self.writing(kept if keep_on_failure else _USUAL_FIX):
            self.path.replace(self._target)

    @contextmanager
    def writing(self, fix: str = _USUAL_FIX) -> Iterator[None]:
        """Turn the system's errors inside the block into one that names the file."""
        try:
            yield
        except OSError as error:
            problem = f"cannot write it: {error.strerror or error}"
            raise FileError(problem, where=self._name, fix=fix) from None
