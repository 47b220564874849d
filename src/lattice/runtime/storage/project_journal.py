"""Finds a project's SQLite journal, so that it is the same from whichever folder a command is run.

It is `.lattice/journal.db` beside lattice.toml, or beside the workflow. Earlier versions kept it in
the current folder, so a journal there, or above the project, that has this project's runs is merged
with the project's own. A note in place of the merged one says where it went.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from lattice.lir.errors import JournalError

FILE_NAME = "journal.db"

_HOME, _CONFIG = ".lattice", "lattice.toml"
_MOVED_TO = "moved-to"
_LAST_USED = "last-used"
"""Left where a workflow elsewhere was run, for commands that name none, such as `inbox`."""


@dataclass(frozen=True)
class ProjectJournal:
    """Where a project's journal is, and what is left to do when it is opened."""

    folder: Path
    path: Path
    others: tuple[Path, ...] = ()
    """Journals with some of the project's runs, to be merged into that one."""

    def leave_notes(self) -> None:
        """Make the journal easy to find from the project's folder, and from the current one."""
        if not self.is_shared_with(self.path):
            self.share(self.path)
        here = Path.cwd().resolve()
        if not (here.is_relative_to(self.folder) or _is_project(here)):
            with suppress(OSError):
                _write_note(here / _HOME / _LAST_USED, self.path)

    def share(self, path: Path) -> None:
        """Make another journal this project's, which has none."""
        note_move(self.folder / _HOME / FILE_NAME, path)

    def config_after_move(self, old: Path) -> Path | None:
        """Return the lattice.toml that has moved here with the journal from `old`, if one has."""
        config, has_own_journal = self.folder / _CONFIG, self.path.parent.parent == self.folder
        is_moved = not (old.is_relative_to(self.folder) or old.with_name(_HOME).exists())
        return config if is_moved and has_own_journal and config.is_file() else None

    def is_shared_with(self, path: Path | None) -> bool:
        return journal_in(self.folder) == path


def find_project_journal(config: Path | None, workflow: tuple[str, Path] | None) -> ProjectJournal:
    """Find the journal of a lattice.toml, or of a workflow by name and file. Write nothing."""
    here = Path.cwd().resolve()
    is_unplaced = config is None and workflow is None and not _is_project(here)
    if is_unplaced and (last := _read_note(here / _HOME / _LAST_USED)) and last.exists():
        return ProjectJournal(last.parent.parent, last)
    start = workflow[1].resolve().parent if workflow else here
    around = (each for each in (start, *start.parents) if _is_project(each))
    folder = config.parent if config else next(around, start)
    own = journal_in(folder)
    name = workflow[0] if workflow else None
    found = dict(_older_journals(folder, own, config, name)) if config or workflow else {}
    # One that other projects use too stays where it is.
    path = next((each for each, is_shared in found.items() if is_shared), own)
    others = tuple(each for each in (own, *found) if each != path and os.path.lexists(each))
    return ProjectJournal(folder, path, others)


def note_move(old: Path, new: Path) -> None:
    """Leave word, in place of a journal, of the one that has its runs."""
    try:
        _write_note(old.with_name(_MOVED_TO), new)
    except OSError as error:
        problem = f"the journal's folder cannot be written: {error.strerror}"
        fix = "make it writable, or set LATTICE_HOME to the journal's folder"
        raise JournalError(problem, where=str(old.parent), fix=fix) from None


def _is_project(folder: Path) -> bool:
    """Tell whether a folder has a lattice.toml or a journal of this user's."""
    for each in (folder / _CONFIG, folder / _HOME / FILE_NAME, folder / _HOME / _MOVED_TO):
        with suppress(OSError):
            owner = each.stat().st_uid
            if not hasattr(os, "getuid") or owner == os.getuid():
                return True
    return False


def journal_in(folder: Path) -> Path:
    """Return a folder's journal, following any notes of where it went."""
    path, seen = (folder / _HOME / FILE_NAME).resolve(), set[Path]()
    while not os.path.lexists(path) and (moved := _read_note(note := path.with_name(_MOVED_TO))):
        if moved in seen or not (moved.exists() or moved.with_name(_MOVED_TO).exists()):
            raise JournalError(
                f"this project's journal is {moved}, which is not there",
                where=str(note),
                fix="put it back, or write its new path in this file. Deleting this file starts"
                " an empty journal, which knows of no earlier call",
            )
        seen.add(path := moved)
    return path


def _older_journals(
    folder: Path, own: Path, config: Path | None, workflow: str | None
) -> Iterator[tuple[Path, bool]]:
    """Yield each other journal that has the project's runs, and whether it has others' too."""

    def is_ours(run_config: str | None, run_workflow: str) -> bool:
        if run_config is None:
            return config is None and run_workflow == workflow
        has_moved = not os.path.lexists(run_config)
        return run_config == str(config) or (has_moved and run_workflow == workflow)

    for place in dict.fromkeys((Path.cwd().resolve(), *folder.parents)):
        with suppress(JournalError, sqlite3.Error):
            if _is_project(place) and (path := journal_in(place)) != own and path.exists():
                with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as database:
                    kinds = database.execute("SELECT DISTINCT config, workflow FROM runs")
                    ours = [is_ours(*each) for each in kinds]
                has_config = (place / _CONFIG).exists()
                # With all its runs pruned, it may still hold the project's keys.
                if any(ours) or not (ours or has_config or path.parent.parent != place):
                    yield path, has_config or not (ours and all(ours))


def _write_note(note: Path, journal: Path) -> None:
    """Write the path twice, so that it holds whether the folders move together or apart."""
    if _read_note(note) != journal:
        note.parent.mkdir(mode=0o700, exist_ok=True)
        paths = [str(journal)]
        with suppress(ValueError):  # On Windows, they may be on different drives.
            paths.insert(0, os.path.relpath(journal, note.parent))
        note.write_text("".join(f"{each}\n" for each in paths), encoding="utf-8")


def _read_note(note: Path) -> Path | None:
    try:
        lines = note.read_text(encoding="utf-8").splitlines()
    except (OSError, ValueError):
        return None
    paths = [(note.parent / line).resolve() for line in lines if line]
    return next((each for each in paths if each.parent.exists()), paths[-1] if paths else None)
