"""`ScopedMemory`: values by key, in nested scopes, in this process, a journal or Redis."""

import os
from copy import copy
from datetime import timedelta
from typing import TYPE_CHECKING, Self

from lattice.contracts.heads import Embedder
from lattice.contracts.memory import MemoryStore, Scopes
from lattice.lir.errors import UsageError, needing_extra
from lattice.lir.values import Json
from lattice.memory import values
from lattice.memory.process import ProcessStore
from lattice.memory.values import MAX_KEY_CHARS, check_key, decode, encode
from lattice.runtime.embedding import Embedding
from lattice.runtime.storage.stores import Stores
from lattice.util.scope_names import as_name

if TYPE_CHECKING:
    from lattice.memory.search import Match


class ScopedMemory:
    """A scope reads from the scopes around it, and writes only to itself.

    Values are JSON, and are copied in and out. `max_entries` is for each scope, and `ttl` is the
    default, in seconds. With neither `journal` nor `redis`, it lasts as long as the object does.
    """

    def __init__(
        self,
        scope: str = "",
        *,
        journal: str | os.PathLike[str] | None = None,
        redis: str | None = None,
        max_entries: int | None = None,
        ttl: float | timedelta | None = None,
        embedder: Embedder | str | None = None,
    ) -> None:
        if journal is not None and redis is not None:
            raise UsageError("memory is kept in `journal` or in `redis`, not in both")
        self._scopes: Scopes = values.inside(("/",), scope)
        self._most: int | None = None
        self._ttl: float | None = None
        self._limit(max_entries, ttl)
        self._embedding = Embedding(embedder)
        self._stores = Stores.at(journal)
        is_in_process = journal is None and redis is None
        self._store: MemoryStore = ProcessStore() if is_in_process else self._stores.memory(redis)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    @property
    def path(self) -> str:
        """Return this scope's whole path, such as `customers/42`."""
        return self._scopes[0].strip("/")

    def scope(
        self,
        path: str,
        *ids: object,
        max_entries: int | None = None,
        ttl: float | timedelta | None = None,
    ) -> Self:
        """Return the scope `a` or `a/b` inside this one, by default with this one's limits.

        Each of `ids` is one more name in the path, even if it has a `/`.
        """
        inner = copy(self)
        path = "/".join([path, *(as_name(str(each)) for each in ids)]) if ids else path
        inner._scopes = values.inside(self._scopes, path)
        inner._limit(max_entries, ttl)
        return inner

    async def get(self, key: str, default: Json = None) -> Json:
        """Return the value in the nearest scope that has the key."""
        # The usual key is told from the rest in line, as a call would take much of a get's time.
        if type(key) is not str or not key.isascii() or not 0 < len(key) <= MAX_KEY_CHARS:
            check_key(key)
        data = await self._store.get(self._scopes, key, True)
        return default if data is None else decode(data)

    async def set(
        self,
        key: str,
        value: object,
        *,
        ttl: float | timedelta | None = None,
        text: str | None = None,
        embedding: object = None,
    ) -> None:
        """Store a value. Searches compare `text` or `embedding`, or else the key and value."""
        if type(key) is not str or not key.isascii() or not 0 < len(key) <= MAX_KEY_CHARS:
            check_key(key)
        about = b"" if text is None and embedding is None else _about(text, embedding)
        ttl = self._ttl if ttl is None else values.checked_ttl(ttl)
        await self._store.put(self._scopes[0], key, encode(value), about, ttl, self._most)

    async def compare_and_swap(
        self,
        key: str,
        expected: object,
        value: object,
        *,
        ttl: float | timedelta | None = None,
        text: str | None = None,
        embedding: object = None,
    ) -> bool:
        """Set the value atomically, only if `get` would give `expected`. None expects no value."""
        check_key(key)
        about = b"" if text is None and embedding is None else _about(text, embedding)
        ttl = self._ttl if ttl is None else values.checked_ttl(ttl)
        wanted, new = decode(encode(expected)), encode(value)
        while True:
            seen = await self._store.get(self._scopes, key, False)
            if not values.is_same(None if seen is None else decode(seen), wanted):
                return False
            if await self._store.swap(self._scopes, key, seen, new, about, ttl, self._most):
                return True

    async def delete(self, key: str) -> bool:
        """Delete a key from this scope alone, and say whether it was there."""
        check_key(key)
        return await self._store.delete(self._scopes[0], key)

    async def keys(self, *, inherited: bool = True) -> list[str]:
        scopes = self._scopes if inherited else self._scopes[:1]
        return sorted({key for scope in scopes for key in await self._store.keys(scope)})

    async def search(
        self, query: object, *, limit: int = 5, min_score: float | None = None
    ) -> list["Match"]:
        """Return the entries that `get` can see, nearest first. A vector finds those given one."""
        with needing_extra("vectors", "searching memory"):
            from lattice.memory.search import search

        limit = values.checked_count("limit", limit)
        if min_score is not None and not (values.is_number(min_score) and min_score <= 1):
            raise UsageError(f"`min_score` cannot be {min_score!r}", fix="give a number up to 1")
        found = await search(self._store, self._scopes, self._embedding.embedder, query, limit)
        return [each for each in found if min_score is None or each.score >= min_score]

    async def clear(self) -> None:
        """Empty this scope and those inside it."""
        await self._store.clear(self._scopes[0])

    async def aclose(self) -> None:
        """Close the connection that all this memory's scopes share."""
        await self._stores.aclose()
        await self._embedding.aclose()

    def _limit(self, max_entries: int | None, ttl: float | timedelta | None) -> None:
        if max_entries is not None:
            self._most = values.checked_count("max_entries", max_entries)
        if ttl is not None:
            self._ttl = values.checked_ttl(ttl)


def memory_over(
    store: MemoryStore, embedder: Embedder, max_entries: int | None, ttl: float | None
) -> ScopedMemory:
    """Make a memory over a store that something else opens and closes."""
    memory = ScopedMemory(max_entries=max_entries, ttl=ttl, embedder=embedder)
    memory._store = store
    return memory


def _about(text: object, embedding: object) -> bytes:
    """Encode the text or vector that a search will compare. Text is embedded only then."""
    if embedding is None:
        return values.TEXT + values.checked_text(text).encode()
    if text is not None:
        raise UsageError("an entry takes `text` or `embedding`, not both", code="memory_input")
    with needing_extra("vectors", "a memory entry's `embedding`"):
        from lattice.memory.search import packed

    return values.VECTOR + packed(embedding)
