"""Originals: their bytes by content, and what each row read on them."""

import hashlib
import zlib
from collections.abc import Sequence

from lattice.contracts.originals import Original, StoredOriginal
from lattice.journal.sql.database import Database, Row
from lattice.lir.values import compact, parse

# Rows that share a run have the same input, so the first one's originals stand for them all.
_OF_RUN = """
SELECT hash, name, reading FROM row_originals WHERE (batch_id, number) IN (
    SELECT batch_id, number FROM batch_rows WHERE run_id = ? ORDER BY is_repeat, number LIMIT 1
) ORDER BY place"""
_OF_LONE_RUN = "SELECT hash, name, reading FROM row_originals WHERE batch_id = ? ORDER BY place"


class SqlOriginals:
    """Implements `Originals` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, batch_id: str, number: int, originals: Sequence[Original]) -> None:
        database = self._database
        for place, each in enumerate(originals):
            content_hash = hashlib.sha256(each.content).hexdigest()
            reading = zlib.compress(compact([each.text, each.words]).encode(), 1)
            with database.transaction():
                database.hold_off_pruning()
                if not database.value("SELECT 1 FROM originals WHERE hash = ?", content_hash):
                    sql = "INSERT INTO originals VALUES (?, ?) ON CONFLICT DO NOTHING"
                    database.write(sql, content_hash, each.content)
                database.write(
                    "INSERT INTO row_originals VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                    *(batch_id, number, place, content_hash, each.name, reading),
                )

    def of_run(self, run_id: str) -> list[StoredOriginal]:
        query = self._database.query
        rows = query(_OF_RUN, run_id) or query(_OF_LONE_RUN, run_id)
        return list(self._database.decode(_stored, rows))

    def content(self, content_hash: str) -> bytes:
        found = self._database.value("SELECT content FROM originals WHERE hash = ?", content_hash)
        if found is None or hashlib.sha256(found).hexdigest() != content_hash:
            raise self._database.damaged()
        return bytes(found)


def _stored(row: Row) -> StoredOriginal:
    content_hash, name, reading = row
    return StoredOriginal(content_hash, name, *parse(zlib.decompress(reading).decode()))
