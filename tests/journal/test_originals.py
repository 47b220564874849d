"""The store of originals, as the contract has it."""

import time

import pytest

from lattice.contracts.originals import Original
from lattice.lir.errors import JournalError
from tests.journal.records import add_batch, add_run

SCAN = Original("é.pdf", bytes(range(256)) * 40, "Total 5", [[0, 5, 1, 0.1, 0.2, 0.3, 0.4]])


def test_an_original_stays_until_the_last_batch_that_has_it_is_pruned(journal):
    for name, status in (("a", "completed"), ("b", "waiting")):
        add_run(journal, name, status)
        add_batch(journal, f"batch_{name}", [name])
        journal.originals.add(f"batch_{name}", 0, [SCAN._replace(name=name)])
    journal.originals.add("batch_a", 0, [SCAN, SCAN._replace(content=b"only here")])
    (shared, own), (again,) = map(journal.originals.of_run, "ab")
    assert again == (shared.content_hash, "b", SCAN.text, SCAN.words)

    journal.prune(time.time() + 60)
    assert journal.originals.of_run("a") == []
    assert journal.originals.content(shared.content_hash) == SCAN.content
    with pytest.raises(JournalError):
        journal.originals.content(own.content_hash)
