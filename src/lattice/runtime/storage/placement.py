"""Decides which journal a process uses, and whether workers drive its runs."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from lattice.contracts.journal import Journal
from lattice.runtime.storage.cluster_setup import ClusterSettings
from lattice.runtime.storage.journal_setup import JournalSettings, is_url, open_journal
from lattice.runtime.storage.project_journal import FILE_NAME, ProjectJournal, find_project_journal

IN_MEMORY = ":memory:"


def journal_path(journal: str | os.PathLike[str]) -> Path | None:
    """Return the SQLite file that an argument names, or None for memory."""
    if journal == IN_MEMORY:
        return None
    path = Path(journal).expanduser().resolve()
    return path / FILE_NAME if path.is_dir() else path


@dataclass(frozen=True)
class Placement:
    """Where the journal is: a server if `journal` is set, else the file `path`, else memory."""

    path: Path | None = None
    journal: JournalSettings | None = None
    cluster: ClusterSettings | None = None
    config: Path | None = field(default=None, compare=False)
    """The lattice.toml that names the server."""
    project: ProjectJournal | None = field(default=None, compare=False)
    """Set where `path` was found from a project's folder."""

    def __str__(self) -> str:
        return str(self.journal.address() if self.journal else self.path)

    def open(self) -> Journal:
        return open_journal(self.journal or self.path, with_outbox=self.cluster is not None)

    def may_exist(self) -> bool:
        """Return False only if the journal is known to be missing.

        Opening it explains other faults.
        """
        if self.project and self.project.others:
            return True
        try:
            return self.journal is not None or (self.path is not None and bool(self.path.stat()))
        except OSError as error:
            return not isinstance(error, FileNotFoundError)


def placement_at(journal: str | os.PathLike[str]) -> Placement:
    """Read a `journal` argument: a path, a PostgreSQL URL, or `:memory:`."""
    if is_url(journal):  # Unchecked until it is opened, where an error cannot quote its password.
        return Placement(journal=JournalSettings.model_construct(url=journal))
    return Placement(journal_path(journal))


def local_placement(config: Path | None, workflow: tuple[str, Path] | None = None) -> Placement:
    """Return the SQLite journal: the one in LATTICE_HOME, or else the project's."""
    if home := os.environ.get("LATTICE_HOME"):
        return Placement(Path(home).expanduser().resolve() / FILE_NAME)
    project = find_project_journal(config, workflow)
    return Placement(project.path, project=project)
