"""Opens the stores for what outlasts a run: memory, and what routers learn."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Self

from lattice.contracts.journal import Journal
from lattice.contracts.memory import Entry, MemoryStore, Scopes
from lattice.lir.errors import UsageError
from lattice.memory.process import ProcessStore
from lattice.memory.redis import RedisStore
from lattice.runtime.storage.placement import Placement, placement_at


class Stores:
    """Opens the stores of memory and routers on first use, so that a check connects to nothing."""

    def __init__(self, shared: Callable[[], Journal] | None = None) -> None:
        """`shared` gives a journal that belongs to an engine, and so is not closed here."""
        self.is_read_only = False
        self._shared = shared
        self._where: Callable[[], Placement] = Placement
        self._own: Journal | None = None
        self._thread = 0
        self._servers: dict[str, RedisStore] = {}

    @classmethod
    def at(cls, journal: str | os.PathLike[str] | None) -> Self:
        if journal == "" or not isinstance(journal, str | os.PathLike | None):
            raise UsageError(f"`journal` cannot be {journal!r}", fix="give a path, or leave it out")
        stores = cls()
        where = Placement() if journal is None else placement_at(journal)
        stores._where = lambda: where
        return stores

    def only_read(self, where: Callable[[], Placement]) -> None:
        """Read this journal and change nothing, for a dry run, whose own journal is empty."""
        self.is_read_only, self._shared = True, None
        self._where = lambda: where() if where().may_exist() else Placement()

    @property
    def journal(self) -> Journal:
        if self._shared:
            return self._shared()
        if self._own is None:
            self._own, self._thread = self._where().open(), threading.get_ident()
        elif self._thread != threading.get_ident():
            problem = "this router or memory opened its journal in another thread"
            raise UsageError(problem, fix="make one for each thread; they can share the `journal`")
        return self._own

    def memory(self, redis: str | None) -> MemoryStore:
        """Return the store in the Redis at that URL, or else the one in the journal."""
        if redis is None:
            return _Memory(self, lambda: self.journal.memory)
        if redis not in self._servers:
            self._servers[redis] = RedisStore(redis)
        return _Memory(self, lambda: self._servers[redis])

    async def aclose(self) -> None:
        own, self._own = self._own, None
        if own:
            own.close()
        for server in self._servers.values():
            await server.aclose()


class _Memory:
    """A store that is found when it is used, and that drops writes if it may only be read."""

    def __init__(self, stores: Stores, find: Callable[[], MemoryStore]) -> None:
        self._stores = stores
        self._find = find

    async def get(self, scopes: Scopes, key: str, touch: bool) -> bytes | None:
        return await self._find().get(scopes, key, touch and not self._stores.is_read_only)

    async def put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        await self._writable().put(scope, key, value, about, ttl, most)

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
        if self._stores.is_read_only:
            return True
        return await self._find().swap(scopes, key, seen, value, about, ttl, most)

    async def delete(self, scope: str, key: str) -> bool:
        return await self._writable().delete(scope, key)

    async def keys(self, scope: str) -> list[str]:
        return await self._find().keys(scope)

    async def entries(self, scope: str) -> list[Entry]:
        return await self._find().entries(scope)

    async def cache(self, scope: str, entries: Sequence[Entry]) -> None:
        await self._writable().cache(scope, entries)

    async def clear(self, scope: str) -> None:
        await self._writable().clear(scope)

    def _writable(self) -> MemoryStore:
        return ProcessStore() if self._stores.is_read_only else self._find()
