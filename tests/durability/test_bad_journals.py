"""A journal that cannot be used gives a clear error, and is left as it was."""

import os
import random
import sqlite3
from contextlib import closing

import pytest

from lattice.journal.sqlite import database
from tests.durability.shop import RUN

PAGE = 4096
APPROVED = """
nodes:
  ask: {op: HUMAN, ask: Pay?}
  pay: {op: TOOL_CALL, tool: pay, args: {order: $in.order}, key: $in.order, after: [ask]}
output: done
"""


@pytest.fixture
def commands(shop):
    """Each kind of command, for a journal that holds a waiting run."""
    shop.flow(APPROVED)
    run_id = shop.lattice(*RUN).line["run_id"]
    request_id = shop.lattice("inbox", "--json").line["request_id"]
    reading = [("runs",), ("inbox",), ("show", run_id), ("replay", run_id)]
    answer = ("answer", request_id, '{"approved": true}')
    return [*reading, RUN, ("resume", run_id), ("prune",), answer]


def execute(path, sql):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute(sql)


def foreign(path):
    path.unlink()
    execute(path, "CREATE TABLE runs (distance)")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: os.truncate(path, path.stat().st_size // 2), "is damaged"),
        (lambda path: os.truncate(path, 50), "is damaged"),
        (lambda path: path.write_bytes(random.Random(0).randbytes(9000)), "is damaged"),
        (foreign, "is not a Lattice journal"),
        (lambda path: execute(path, "PRAGMA user_version = 99"), "upgrade to a newer Lattice"),
    ],
    ids=["half", "stub", "garbage", "foreign", "newer"],
)
def test_a_file_that_cannot_be_read_is_left_alone(spoil, message, shop, commands):
    spoil(shop.journal)
    before = shop.journal.read_bytes()
    for command in commands:
        said = shop.lattice(*command)
        assert said.status == 2, command
        assert message in said.err
        assert str(shop.journal) in said.err
    assert shop.journal.read_bytes() == before
    assert shop.calls == []


def test_no_spoilt_page_gives_a_traceback_or_a_second_payment(shop, commands):
    shop.lattice(*commands[-1])
    sound, chance, noticed = shop.journal.read_bytes(), random.Random(0), 0
    for start in range(0, len(sound), PAGE):
        spoilt = sound[:start] + chance.randbytes(PAGE) + sound[start + PAGE :]
        shop.journal.write_bytes(spoilt)
        for command in (commands[2], ("resume", "--failed")):
            said = shop.lattice(*command)
            assert said.status == 0 or "is damaged" in said.err, (start, command)
            noticed += said.status != 0
    assert noticed >= 5
    assert shop.calls == ["pay A"]


def test_a_locked_journal_can_be_read_but_not_changed(shop, commands, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.02)
    with closing(sqlite3.connect(shop.journal, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        said = [shop.lattice(*command) for command in commands]
    assert [each.status for each in said] == [0] * 4 + [2] * 4
    assert all("is locked by another program" in each.err for each in said[4:])
    assert shop.lattice(*commands[-1]).status == 0
    assert shop.calls == ["pay A"]


def test_a_read_only_journal_can_be_read_but_not_changed(shop, commands, monkeypatch):
    # Permissions do not bind root, which CI may be, so SQLite is asked to open it read-only.
    connect = sqlite3.connect

    def connect_read_only(name, *args, **options):
        return connect(f"file:{name}?mode=ro", *args, **options, uri=True)

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect_read_only)
        said = [shop.lattice(*command) for command in commands]
    assert [each.status for each in said] == [0] * 4 + [2] * 4
    assert all("is read-only" in each.err for each in said[4:])
    assert shop.lattice(*commands[-1]).status == 0
    assert shop.calls == ["pay A"]


@pytest.mark.parametrize("blocked", [".lattice", ".lattice/journal.db-owners"])
def test_a_file_where_a_folder_should_be(blocked, shop):
    shop.project.write(blocked, "")
    said = shop.lattice(*RUN)
    assert (said.status, shop.calls) == (2, [])
    assert "fix:" in said.err
