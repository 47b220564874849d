"""Memory in this process's own dictionaries. Threads may share it."""

import heapq
import math
from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock
from time import time
from typing import TypeAlias

from lattice.contracts.memory import Entry, Scopes

# Value, expiry, about, cached. The garbage collector skips plain tuples of bytes and numbers.
_Held: TypeAlias = tuple[bytes, float, bytes, bytes]

_NEVER = math.inf
_FEWEST_TO_COMPACT = 1024


class ProcessStore:
    """A memory store that lives in this process and is lost when it ends."""

    def __init__(self) -> None:
        self._scopes: dict[str, OrderedDict[str, _Held]] = {}
        self._expiries: list[tuple[float, str, str]] = []
        """A heap. An item whose entry has since been replaced stays until it is compacted."""
        self._compact_at = _FEWEST_TO_COMPACT
        self._lock = Lock()

    async def get(self, scopes: Scopes, key: str, touch: bool) -> bytes | None:
        with self._lock:
            return self._find(scopes, key, touch)

    async def put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        with self._lock:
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
        with self._lock:
            if is_unchanged := self._find(scopes, key, False) == seen:
                self._put(scopes[0], key, value, about, ttl, most)
            return is_unchanged

    async def delete(self, scope: str, key: str) -> bool:
        with self._lock:
            if is_there := self._find((scope,), key, False) is not None:
                self._remove(scope, key)
            return is_there

    async def keys(self, scope: str) -> list[str]:
        with self._lock:
            self._expire()
            return list(self._scopes.get(scope, ()))

    async def entries(self, scope: str) -> list[Entry]:
        with self._lock:
            self._expire()
            held = self._scopes[scope].items() if scope in self._scopes else ()
            return [Entry(key, value, about, cached) for key, (value, _, about, cached) in held]

    async def cache(self, scope: str, entries: Sequence[Entry]) -> None:
        with self._lock:
            table = self._scopes.get(scope) or OrderedDict()
            for key, value, about, cached in entries:
                if (held := table.get(key)) and (held[0], held[2]) == (value, about):
                    table[key] = (value, held[1], about, cached)

    async def clear(self, scope: str) -> None:
        with self._lock:
            for inner in [each for each in self._scopes if each.startswith(scope)]:
                del self._scopes[inner]

    def _find(self, scopes: Scopes, key: str, touch: bool) -> bytes | None:
        for scope in scopes:
            table = self._scopes.get(scope)
            if table and (held := table.get(key)) and (held[1] is _NEVER or held[1] > time()):
                if touch:
                    table.move_to_end(key)
                return held[0]
        return None

    def _put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        if self._expiries:
            self._expire()
        if (table := self._scopes.get(scope)) is None:
            table = self._scopes[scope] = OrderedDict()
        expiry = _NEVER if ttl is None else time() + ttl
        table[key] = (value, expiry, about, b"")
        table.move_to_end(key)
        while most is not None and len(table) > most:
            table.popitem(last=False)
        if ttl is not None:
            heapq.heappush(self._expiries, (expiry, scope, key))
            if len(self._expiries) > self._compact_at:
                self._compact()

    def _expire(self) -> None:
        now = time()
        while self._expiries and self._expiries[0][0] <= now:
            if self._is_current(item := heapq.heappop(self._expiries)):
                self._remove(item[1], item[2])

    def _compact(self) -> None:
        self._expiries = sorted(filter(self._is_current, self._expiries))
        self._compact_at = max(_FEWEST_TO_COMPACT, 2 * len(self._expiries))

    def _is_current(self, item: tuple[float, str, str]) -> bool:
        expiry, scope, key = item
        held = self._scopes[scope].get(key) if scope in self._scopes else None
        return held is not None and held[1] == expiry

    def _remove(self, scope: str, key: str) -> None:
        del self._scopes[scope][key]
        if not self._scopes[scope]:
            del self._scopes[scope]
