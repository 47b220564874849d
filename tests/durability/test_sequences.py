"""A quick part of `benchmarks.repeats`: whatever users do, each meant call is made once."""

import pytest

from lattice.journal.sql.ledger import SqlLedger
from tests.durability.sequences import play
from tests.journal.postgres import database_url, postgres  # noqa: F401


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.delenv("LATTICE_HOME")
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


async def test_sequences_on_sqlite(folder):
    tallies = [await play(seed, folder) for seed in range(60)]
    assert all(any(each[what] for each in tallies) for what in ("kills", "repeat", "in_doubt"))


@pytest.mark.cluster
async def test_sequences_on_postgresql(folder, database_url):  # noqa: F811
    for seed in range(60, 80):
        await play(seed, folder, database_url)


@pytest.mark.parametrize(
    ("method", "broken", "fault"),
    [("lock", lambda *_: set(), "repeated unasked"), ("claim", lambda *_: None, "and meant")],
)
async def test_a_broken_ledger_is_caught(folder, monkeypatch, method, broken, fault):
    monkeypatch.setattr(SqlLedger, method, broken)
    with pytest.raises(AssertionError, match=fault):
        for seed in range(60):
            await play(seed, folder)
