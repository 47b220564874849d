"""Opens a journal ready for use: with all of its project's history, and its ledger filled."""

from contextlib import closing

from lattice.contracts.journal import Journal
from lattice.journal.sqlite import SqliteJournal
from lattice.journal.sqlite.merging import merge_journal
from lattice.runtime.ledger.backfill import fill_ledger
from lattice.runtime.storage.placement import Placement
from lattice.runtime.storage.project_journal import ProjectJournal, note_move


def open_placed(where: Placement) -> Journal:
    journal = where.open()
    try:
        fill_ledger(journal)
        if where.project:
            gather(where.project)
    except BaseException:
        journal.close()
        raise
    return journal


def gather(project: ProjectJournal) -> None:
    """Merge a project's other journals into its own, and set each aside as `journal.merged.db`."""
    for other in (each for each in project.others if each.exists()):
        with (
            closing(SqliteJournal(other)) as source,
            closing(SqliteJournal(project.path)) as target,
        ):
            fill_ledger(source)
            merge_journal(source, target)
        note_move(other, project.path)
        other.replace(other.with_suffix(".merged.db"))
    project.leave_notes()
