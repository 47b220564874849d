import pytest

from lattice.journal.sqlite import SqliteJournal

STORES = {"sqlite": lambda folder: SqliteJournal(folder / "journal.db")}
"""Each opens another connection to the one journal that belongs to this folder."""


@pytest.fixture(params=STORES)
def connect(request, tmp_path):
    opened = []

    def connect():
        opened.append(STORES[request.param](tmp_path))
        return opened[-1]

    yield connect
    for journal in opened:
        journal.close()


@pytest.fixture
def journal(connect):
    return connect()
