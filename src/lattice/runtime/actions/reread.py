"""Finds the earlier rows of a document whose text was then read differently.

A row is known by its input, but a document's text depends on its reader: an upgrade, OCR that was
installed later, or another processor can change it. So a document is also known by the hash of its
bytes, which is stored with its cells. Rows that were stored without one are compared by their text.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from pathlib import PurePosixPath

from lattice.contracts.journal import BatchRecord, Journal, RowRecord
from lattice.documents import read_document
from lattice.lir.values import digest

CONTENT_HASH = "$sha256"
"""The key of a document's hash among a row's cells. It is not one of the batch's columns."""

_BATCHES_A_PAGE = 200


class EarlierDocuments:
    """The documents that other batches ran. Hashes are looked for in the `recent` ones."""

    def __init__(
        self, journal: Journal, batches: Iterable[BatchRecord], recent: Set[str | None]
    ) -> None:
        self._by_hash: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._unhashed: dict[str, list[tuple[list[str], str]]] = defaultdict(list)
        """The numbers in each text, with its run, under both its file's name and its characters."""
        for batch in (each for each in batches if each.columns[:2] == ["name", "text"]):
            for row in journal.batches.rows(batch.batch_id):
                is_hashed = CONTENT_HASH in row.cells
                if row.where != row.cells.get("name") or (
                    is_hashed and batch.batch_id not in recent
                ):
                    break
                if row.run_id and not row.error:
                    self._add(row, row.run_id)

    def run_ids(self, row: RowRecord) -> Iterator[str]:
        """Yield the runs of what may be the same document. Doubt counts as the same."""
        name, text = _file_name(row), str(row.cells["text"])
        yield from self._by_hash.get((name, str(row.cells[CONTENT_HASH])), ())
        if self._unhashed:
            ours = _numbers(text)
            for key in (name, _characters(text)):
                for theirs, run_id in self._unhashed.get(key, ()):
                    if _holds_all(ours, theirs) or _holds_all(theirs, ours):
                        yield run_id

    def _add(self, row: RowRecord, run_id: str) -> None:
        name, text = _file_name(row), str(row.cells["text"])
        if content := row.cells.get(CONTENT_HASH):
            self._by_hash[name, str(content)].append(run_id)
            return
        text = read_document(name, text.encode(), "utf-8").text or text  # It may be raw mail.
        known = _numbers(text), run_id
        for key in (name, _characters(text)):
            self._unhashed[key].append(known)


def batches_of(journal: Journal, workflow: str) -> Iterator[BatchRecord]:
    page = journal.batches.search(workflow, _BATCHES_A_PAGE)
    yield from page.items
    while page.next is not None:
        page = journal.batches.search(workflow, _BATCHES_A_PAGE, page.next)
        yield from page.items


def _file_name(row: RowRecord) -> str:
    return PurePosixPath(row.where).name


def _characters(text: str) -> str:
    """Return a hash of the letters and digits, whatever their order."""
    return digest("".join(sorted(filter(str.isalnum, unicodedata.normalize("NFKC", text)))))


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", unicodedata.normalize("NFKC", text))


def _holds_all(numbers: list[str], others: list[str]) -> bool:
    """Tell whether all the others are there. Readers differ in where they part digits."""
    digits = "".join(numbers)
    return all(each in digits for each in set(others))
