"""Replaces a file in one step, or leaves it as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from lattice.lir.errors import FileError


class Draft:
    """A file beside `path`, with its extension. It is gone after its `with` block."""

    def __init__(self, path: Path) -> None:
        self._name = str(path)
        self._target = Path(os.path.realpath(path))
        self.path = self._target.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}")

    def __enter__(self) -> Self:
        with self._writing():
            if self._target.exists():
                self._target.open("r+b").close()  # Fails if read-only, or open in Excel.
            self.path.touch(exist_ok=False)
            if self._target.exists():
                shutil.copymode(self._target, self.path)
        return self

    def __exit__(self, *_: object) -> None:
        self.path.unlink(missing_ok=True)

    def create(self) -> None:
        """Make the file itself, empty, and its folder."""
        with self._writing():
            self._target.parent.mkdir(parents=True, exist_ok=True)
            self._target.touch()

    def write(self, content: bytes) -> None:
        with self._writing(), self.path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def publish(self) -> None:
        with self._writing():
            self.path.replace(self._target)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(
                f"cannot write it: {error.strerror or error}",
                where=self._name,
                fix="check that its folder exists and has room, and that it is not open",
            ) from None
