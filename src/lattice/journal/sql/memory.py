"""Memory in the journal's database. Each scope's size is kept, so that evicting counts nothing."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from lattice.contracts.memory import Entry, Scopes
from lattice.journal.sql.checksums import seal_bytes, unseal_bytes
from lattice.journal.sql.database import Database, Row

_IS_LIVE = "(expiry IS NULL OR expiry > ?)"
_LAST_USE = "SELECT used FROM memory WHERE scope == ?1 ORDER BY used DESC LIMIT 1"
_NEXT_USE = f"coalesce(({_LAST_USE}), 0) + 1"
_OLDEST = "SELECT rowid FROM memory WHERE scope == ? ORDER BY used LIMIT ?"
_EVICT = f"DELETE FROM memory WHERE rowid IN ({_OLDEST})"


class SqlMemory:
    """Implements `MemoryStore` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, scopes: Scopes, key: str, touch: bool) -> bytes | None:
        scope, value = self._find(scopes, key)
        if touch and value is not None:
            sql = f"UPDATE memory SET used = {_NEXT_USE} WHERE scope == ?1 AND key == ?2"
            self._database.write(sql, scope, key)
        return value

    async def put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        self.expire()
        with self._changing(scope):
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
        self.expire()
        with self._changing(scopes[0]):
            if is_unchanged := self._find(scopes, key)[1] == seen:
                self._put(scopes[0], key, value, about, ttl, most)
            return is_unchanged

    async def delete(self, scope: str, key: str) -> bool:
        self.expire()
        with self._changing(scope):
            gone = self._remove(scope, key)
            self._resize(scope, -gone)
            return bool(gone)

    async def keys(self, scope: str) -> list[str]:
        sql = f"SELECT key FROM memory WHERE scope == ? AND {_IS_LIVE}"
        return [row[0] for row in self._database.query(sql, scope, time.time())]

    async def entries(self, scope: str) -> list[Entry]:
        sql = f"SELECT key, value, about, cached FROM memory WHERE scope == ? AND {_IS_LIVE}"
        return list(self._database.decode(_entry, self._database.query(sql, scope, time.time())))

    async def cache(self, scope: str, entries: Sequence[Entry]) -> None:
        sql = (
            "UPDATE memory SET cached = ? WHERE scope == ? AND key == ? AND value = ? AND about = ?"
        )
        rows = [
            (seal_bytes(cached), scope, key, seal_bytes(value), seal_bytes(about))
            for key, value, about, cached in entries
        ]
        with self._changing(scope):
            self._database.write_each(sql, rows)

    async def clear(self, scope: str) -> None:
        past = f"{scope[:-1]}0"  # `0` is the character after `/`.
        sql = "SELECT scope FROM memory_scopes WHERE scope >= ? AND scope < ?"
        for (each,) in self._database.query(sql, scope, past):
            with self._changing(each):
                for table in ("memory", "memory_scopes"):
                    self._database.write(f"DELETE FROM {table} WHERE scope == ?", each)

    async def scopes(self) -> list[str]:
        return [scope for (scope,) in self._database.query("SELECT scope FROM memory_scopes")]

    def expire(self) -> None:
        now, expired = time.time(), defaultdict(list)
        sql = "SELECT scope, rowid FROM memory WHERE expiry <= ?"
        for scope, number in self._database.query(sql, now):
            expired[scope].append(number)
        sql = "DELETE FROM memory WHERE rowid = ? AND scope = ? AND expiry <= ?"
        for scope, numbers in expired.items():
            with self._changing(scope):
                gone = sum(self._database.change(sql, number, scope, now) for number in numbers)
                self._resize(scope, -gone)

    @contextmanager
    def _changing(self, scope: str) -> Iterator[None]:
        with self._database.transaction():
            self._database.lock("memory", scope)
            yield

    def _find(self, scopes: Scopes, key: str) -> tuple[str, bytes] | tuple[None, None]:
        in_scopes = " OR ".join(["scope == ?"] * len(scopes))
        sql = (
            f"SELECT scope, value FROM memory WHERE ({in_scopes})"
            f" AND key == ? AND {_IS_LIVE} ORDER BY scope DESC LIMIT 1"
        )
        rows = self._database.query(sql, *scopes, key, time.time())
        found = self._database.decode(lambda row: (row[0], unseal_bytes(row[1])), rows)
        return next(found, (None, None))

    def _put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        replaced = self._remove(scope, key)
        self._database.write(
            f"INSERT INTO memory VALUES (?1, ?2, {_NEXT_USE}, ?3, ?4, ?5, ?6)",
            *(scope, key, ttl and time.time() + ttl, *map(seal_bytes, (about, value, b""))),
        )
        size = self._resize(scope, 1 - replaced)
        if most is not None and size > most:
            self._resize(scope, -self._database.change(_EVICT, scope, size - most))

    def _remove(self, scope: str, key: str) -> int:
        return self._database.change("DELETE FROM memory WHERE scope == ? AND key == ?", scope, key)

    def _resize(self, scope: str, change: int) -> int:
        sql = "UPDATE memory_scopes SET size = size + ? WHERE scope == ? RETURNING size"
        size: int | None = self._database.value(sql, change, scope)
        if size == 0:
            self._database.write("DELETE FROM memory_scopes WHERE scope == ?", scope)
        elif size is None and change:
            self._database.write("INSERT INTO memory_scopes VALUES (?, ?)", scope, change)
        return change if size is None else size


def _entry(row: Row) -> Entry:
    return Entry(row[0], *map(unseal_bytes, row[1:]))
