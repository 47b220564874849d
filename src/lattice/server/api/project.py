"""Maps a file name in a request to a path inside the project's folder, and nowhere else."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from lattice.server.api.errors import Refusal

_SUFFIXES = (".yaml", ".yml", ".json")
_TUNING = ".tuned.json"
_MOST_PARTS = 16
_LONGEST_PART = 200
# Windows reads `\` and `:` as separators, and drops a final dot or space.
_BAD_PART = re.compile(r'^\.|[. ]$|[\\:*?"<>|\x00-\x1f\x7f]')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_NOT_OURS = frozenset({"node_modules", "__pycache__", "site-packages"})


def is_plain_name(name: str) -> bool:
    """Say whether it names one visible file, and the same one on every system."""
    is_short = 0 < len(name.encode(errors="replace")) <= _LONGEST_PART
    return is_short and not _BAD_PART.search(name) and not _DEVICE.fullmatch(name)


class ProjectFolder:
    """The folder that a server serves. It refuses names that are hidden or that lead outside."""

    def __init__(self, root: Path, config: Path | None = None) -> None:
        self.root = root.resolve()
        self._config = config and config.resolve()

    def path(self, name: str) -> Path:
        """Return where a file is or would be.

        It is judged as written, and again with links followed.
        """
        problem = self._fault(name.removeprefix("./"))
        if problem is None:
            try:
                path = (self.root / name).resolve()
                problem = self._fault(self.name_of(path))
                with suppress(FileNotFoundError):
                    path.stat()
            except ValueError:
                problem = "it leads out of the project's folder"
            except (OSError, RuntimeError):
                problem = "no file can have that path"
        if problem is not None:
            fix = "give a path from the project's folder, such as `flows/triage.yaml`"
            raise Refusal(403, "bad_path", problem, where=name, fix=fix)
        return path

    def existing(self, name: str) -> Path:
        if not (path := self.path(name)).is_file():
            fix = "give its path from the project's folder, with its extension"
            raise Refusal(404, "unknown_file", "there is no such file", where=name, fix=fix)
        return path

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def files(self) -> Iterator[str]:
        """Yield the names that `existing` takes.

        It walks the disk, so call it off the event loop.
        """
        for folder, folders, files in os.walk(self.root):
            folders[:] = sorted(each for each in folders if _may_enter(Path(folder, each)))
            for file in sorted(files):
                name = self.name_of(Path(folder, file))
                with suppress(Refusal):
                    self.existing(name)
                    yield name

    def _fault(self, name: str) -> str | None:
        parts = name.split("/")
        if name.startswith("/") or ".." in parts:
            return "it leads out of the project's folder"
        if len(parts) > _MOST_PARTS or not all(map(is_plain_name, parts)):
            return "it is hidden, too long, or not a name that every system allows"
        if PurePosixPath(name).suffix.lower() not in _SUFFIXES:
            return f"its name must end with {', '.join(_SUFFIXES)}"
        if name.lower().endswith(_TUNING):
            return "it is a tuning, which is not edited by hand"
        folders = (self.root.joinpath(*parts[:depth]) for depth in range(1, len(parts)))
        if self.root / name == self._config or not all(map(_may_enter, folders)):
            return "it is part of the configuration, or of installed code"
        return None


def _may_enter(folder: Path) -> bool:
    is_environment = os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110 (never raises)
    return (
        is_plain_name(folder.name) and folder.name.lower() not in _NOT_OURS and not is_environment
    )
