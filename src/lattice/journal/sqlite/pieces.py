"""The pieces of large values. Runs share them, and each lists those that it uses, for `prune`."""

import zlib
from dataclasses import dataclass

from lattice.journal.sql.database import Database


@dataclass(slots=True)
class SqlitePieces:
    """The `Pieces` that all runs in the file share."""

    database: Database
    run: int

    def find(self, digest: bytes) -> int | None:
        sql = "SELECT id FROM pieces JOIN piece_uses ON piece = id WHERE hash = ? AND run = ?"
        number: int | None = self.database.value(sql, digest, self.run)
        return number

    def put(self, digest: bytes, piece: str) -> int:
        number: int = self.database.value(
            "SELECT id FROM pieces WHERE hash = ?", digest
        ) or self.database.insert(
            "INSERT INTO pieces VALUES (NULL, ?, ?)", digest, zlib.compress(piece.encode())
        )
        self.database.write("INSERT OR IGNORE INTO piece_uses VALUES (?, ?)", self.run, number)
        return number

    def get(self, number: int) -> str:
        content = self.database.value("SELECT content FROM pieces WHERE id = ?", number)
        return zlib.decompress(content or b"").decode()
