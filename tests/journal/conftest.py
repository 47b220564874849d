import pytest

from lattice.runtime.storage.journal_setup import open_journal
from tests.journal.postgres import database_url, postgres  # noqa: F401


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def place(request, tmp_path):
    is_shared = request.param == "postgres"
    return request.getfixturevalue("database_url") if is_shared else tmp_path / "journal.db"


@pytest.fixture
def connect(place):
    """Opens another connection to the one journal."""
    opened = []

    def connect(**options):
        opened.append(open_journal(place, **options))
        return opened[-1]

    yield connect
    for journal in opened:
        journal.close()


@pytest.fixture
def journal(connect):
    return connect()
