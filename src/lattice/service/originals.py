"""The PDFs and pictures that a question is about."""

from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.originals import StoredOriginal
from lattice.lir.errors import UsageError
from lattice.runtime.actions.reopening import heir_of
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people import originals
from lattice.runtime.people.questions import with_input


class Originals:
    """Hands out originals only by way of a question, and their pages only as pictures."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def of(self, question: RequestRecord) -> list[StoredOriginal]:
        """Return those of its row's originals whose text the question shows."""
        journal = self._engine.journal
        run, found = journal.runs.get(question.run_id), list[StoredOriginal]()
        # The row may have passed to a fork of this run, or stayed with the run that it forks.
        while run and not (found := journal.originals.of_run(heir_of(journal, run).run_id)):
            run = journal.runs.get(run.forked_from or "")
        return originals.shown_with(with_input(journal, question).input, found)

    def find(self, question: RequestRecord, content_hash: str, page: int) -> StoredOriginal:
        """Return one of a question's originals. Raise if it has no such one, or no such page."""
        for each in self.of(question):
            if each.content_hash == content_hash and 1 <= page <= originals.page_count(each):
                return each
        raise UsageError("this request has no such page", code="unknown_page")

    def picture(self, question: RequestRecord, content_hash: str, page: int) -> bytes:
        """Draw a page, counted from 1, as a JPEG."""
        from lattice.documents import render_page

        original = self.find(question, content_hash, page)
        return render_page(self._engine.journal.originals.content(original.content_hash), page)
