"""Replaces a file in one step, or leaves it as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, Self

from lattice.lir.errors import FileError

_USUAL_FIX = "check that its folder exists and has room, and that it is not open"


class AtomicFile:
    """A draft beside `path`, with its extension, which is gone after its `with` block.

    Entering checks that the file can be replaced. The draft exists only from `write` on, so a
    process that is killed during the long work before that leaves nothing behind.
    """

    def __init__(self, path: Path) -> None:
        self._name = str(path)
        self._target = Path(os.path.realpath(path))
        self.path = self._target.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}")
        self._is_kept = False

    def __enter__(self) -> Self:
        with self.writing():
            if self._target.exists():
                self._target.open("r+b").close()  # Fails if read-only, or open in Excel.
            self.scratch().close()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_kept:
            self.path.unlink(missing_ok=True)

    def scratch(self) -> BinaryIO:
        """Open a nameless file on the same disk, which the system deletes with its process."""
        return TemporaryFile(dir=self._target.parent)

    def create(self) -> None:
        """Make the file itself, empty, and its folder."""
        with self.writing():
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._target.touch()

    def write(self, content: bytes | BinaryIO) -> None:
        """Write the whole draft, with the permissions of the file that it will replace."""
        with self.writing(), self.path.open("wb") as file:
            if self._target.exists():
                shutil.copymode(self._target, self.path)
            shutil.copyfileobj(BytesIO(content) if isinstance(content, bytes) else content, file)
            file.flush()
            os.fsync(file.fileno())

    def keep(self) -> None:
        """Leave the draft in place if it is never published."""
        self._is_kept = True

    def publish(self) -> None:
        kept = f"close it in other programs; the results are in {self.path}"
        with self.writing(kept if self._is_kept else _USUAL_FIX):
            self.path.replace(self._target)

    @contextmanager
    def writing(self, fix: str = _USUAL_FIX) -> Iterator[None]:
        """Turn the system's errors into one that names the file."""
        try:
            yield
        except OSError as error:
            problem = f"cannot write it: {error.strerror or error}"
            raise FileError(problem, where=self._name, fix=fix) from None
