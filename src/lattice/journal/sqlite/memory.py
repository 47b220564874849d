"""Memory in the journal's database. Each scope's size is kept, so that evicting counts nothing."""

import sqlite3
import time
from collections import Counter
from collections.abc import Sequence

from lattice.contracts.memory import Entry, Scopes
from lattice.journal.sqlite.database import Database
from lattice.journal.sqlite.seals import seal_bytes, unseal_bytes

_IS_LIVE = "(expiry IS NULL OR expiry > ?)"
_NEXT_USE = "(SELECT coalesce(max(used), 0) + 1 FROM memory WHERE scope = ?1)"
_RESIZE = (
    "INSERT INTO memory_scopes VALUES (?1, ?2)"
    " ON CONFLICT (scope) DO UPDATE SET size = size + ?2 RETURNING size"
)
_OLDEST = "SELECT rowid FROM memory WHERE scope = ? ORDER BY used LIMIT ?"
_EVICT = f"DELETE FROM memory WHERE rowid IN ({_OLDEST})"


class SqliteMemory:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, scopes: Scopes, key: str, touch: bool) -> bytes | None:
        scope, value = self._find(scopes, key)
        if touch and value is not None:
            sql = f"UPDATE memory SET used = {_NEXT_USE} WHERE scope = ?1 AND key = ?2"
            self._database.change(sql, scope, key)
        return value

    async def put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        with self._database.transaction():
            self._put(scope, key, value, about, ttl, most)

    async def swap(
        self,
        scopes: Scopes,
        key: str,
        seen: bytes | None,
        value: bytes,
        about: bytes,
        ttl: float | None,
        most: int | None,
    ) -> bool:
        with self._database.transaction():
            if is_unchanged := self._find(scopes, key)[1] == seen:
                self._put(scopes[0], key, value, about, ttl, most)
            return is_unchanged

    async def delete(self, scope: str, key: str) -> bool:
        with self._database.transaction():
            self.expire()
            gone = self._remove(scope, key)
            self._resize(scope, -gone)
            return bool(gone)

    async def keys(self, scope: str) -> list[str]:
        sql = f"SELECT key FROM memory WHERE scope = ? AND {_IS_LIVE}"
        return [row[0] for row in self._database.query(sql, scope, time.time())]

    async def entries(self, scope: str) -> list[Entry]:
        sql = f"SELECT key, value, about, cached FROM memory WHERE scope = ? AND {_IS_LIVE}"
        return list(self._database.decode(_entry, self._database.query(sql, scope, time.time())))

    async def cache(self, scope: str, entries: Sequence[Entry]) -> None:
        sql = "UPDATE memory SET cached = ? WHERE scope = ? AND key = ? AND value = ? AND about = ?"
        rows = [
            (seal_bytes(cached), scope, key, seal_bytes(value), seal_bytes(about))
            for key, value, about, cached in entries
        ]
        with self._database.transaction():
            self._database.change_each(sql, rows)

    async def clear(self, scope: str) -> None:
        past = f"{scope[:-1]}0"  # `0` is the character after `/`.
        with self._database.transaction():
            for table in ("memory", "memory_scopes"):
                sql = f"DELETE FROM {table} WHERE scope >= ? AND scope < ?"
                self._database.change(sql, scope, past)

    def expire(self) -> None:
        sql = "DELETE FROM memory WHERE expiry <= ? RETURNING scope"
        gone = Counter(row[0] for row in self._database.query(sql, time.time()))
        for scope, count in gone.items():
            self._resize(scope, -count)

    def _find(self, scopes: Scopes, key: str) -> tuple[str, bytes] | tuple[None, None]:
        sql = (
            f"SELECT scope, value FROM memory WHERE scope IN ({', '.join('?' * len(scopes))})"
            f" AND key = ? AND {_IS_LIVE} ORDER BY scope DESC LIMIT 1"
        )
        rows = self._database.query(sql, *scopes, key, time.time())
        found = self._database.decode(lambda row: (row[0], unseal_bytes(row[1])), rows)
        return next(found, (None, None))

    def _put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        self.expire()
        replaced = self._remove(scope, key)
        self._database.change(
            f"INSERT INTO memory VALUES (?1, ?2, {_NEXT_USE}, ?3, ?4, ?5, ?6)",
            *(scope, key, ttl and time.time() + ttl, *map(seal_bytes, (about, value, b""))),
        )
        size = self._resize(scope, 1 - replaced)
        if most is not None and size > most:
            self._resize(scope, -self._database.change(_EVICT, scope, size - most))

    def _remove(self, scope: str, key: str) -> int:
        return self._database.change("DELETE FROM memory WHERE scope = ? AND key = ?", scope, key)

    def _resize(self, scope: str, change: int) -> int:
        if not (size := int(self._database.value(_RESIZE, scope, change))):
            self._database.change("DELETE FROM memory_scopes WHERE scope = ?", scope)
        return size


def _entry(row: sqlite3.Row) -> Entry:
    return Entry(row[0], *map(unseal_bytes, row[1:]))
