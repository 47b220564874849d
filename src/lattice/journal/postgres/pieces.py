"""The pieces of large values. Each run has its own, which its writer numbers without asking."""

import zlib
from functools import cached_property

from lattice.journal.sql.database import Database

_ASKED_SINGLY, _REACH = 4, 128
"""A reader that has wanted several pieces probably wants their neighbours too."""


class RunPieces:
    """The `Pieces` of one run."""

    def __init__(self, database: Database, run: int) -> None:
        self._database = database
        self.run = run
        self._read: dict[int, bytes] = {}

    @cached_property
    def numbers(self) -> dict[bytes, int]:
        """Return the numbers of the run's pieces by their hashes, the highest last."""
        sql = "SELECT hash, id FROM pieces WHERE run = ? ORDER BY id"
        return dict(self._database.query(sql, self.run))

    def find(self, digest: bytes) -> int | None:
        return self.numbers.get(digest)

    def put(self, digest: bytes, piece: str) -> int:
        number = self.numbers[digest] = next(reversed(self.numbers.values()), 0) + 1
        sql = "INSERT INTO pieces VALUES (?, ?, ?, ?)"
        self._database.write(sql, self.run, number, digest, zlib.compress(piece.encode()))
        return number

    def get(self, number: int) -> str:
        if number not in self._read:
            reach = 0 if len(self._read) < _ASKED_SINGLY else _REACH
            sql = "SELECT id, content FROM pieces WHERE run = ? AND id BETWEEN ? AND ?"
            self._read.update(self._database.query(sql, self.run, number - reach, number + reach))
        return zlib.decompress(self._read.get(number, b"")).decode()
