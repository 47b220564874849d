"""The hashes of people's own tokens."""

from lattice.contracts.access_tokens import TokenRecord
from lattice.journal.sql.database import Database


class SqlAccessTokens:
    """Implements `AccessTokens` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, token: TokenRecord) -> None:
        self._database.write("INSERT INTO access_tokens VALUES (?, ?, ?)", *token)

    def person_with(self, digest: str) -> str | None:
        sql = "SELECT person FROM access_tokens WHERE digest = ?"
        person: str | None = self._database.value(sql, digest)
        return person

    def all(self) -> list[TokenRecord]:
        rows = self._database.query(
            "SELECT digest, person, issued_at FROM access_tokens ORDER BY 3, 1"
        )
        return [TokenRecord(*row) for row in rows]

    def remove(self, digest: str) -> None:
        self._database.write("DELETE FROM access_tokens WHERE digest = ?", digest)
