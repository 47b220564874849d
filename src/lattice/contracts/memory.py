"""What memory is kept in."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

Scopes: TypeAlias = tuple[str, ...]
"""A scope's path, then those of the scopes around it. Each ends in `/`, and the root is `/`."""


class Entry(NamedTuple):
    key: str
    value: bytes
    about: bytes
    """What a search compares in place of the key and value, if anything."""
    cached: bytes
    """The vector that a search worked out. A new value drops it."""


class MemoryStore(Protocol):
    """Each call is atomic. An entry whose time is up is never seen, and takes no one's place."""

    async def get(self, scopes: Scopes, key: str, touch: bool) -> bytes | None:
        """From the first scope that has the key. With `touch`, it counts as a use."""

    async def put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        """Then drop the scope's least recently used entries, until it has `most`."""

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
        """`put` in the first scope, if `get` would give `seen`."""

    async def delete(self, scope: str, key: str) -> bool: ...

    async def keys(self, scope: str) -> list[str]: ...

    async def entries(self, scope: str) -> list[Entry]: ...

    async def cache(self, scope: str, entries: Sequence[Entry]) -> None:
        """Keep each one's `cached`, unless the entry has changed."""

    async def clear(self, scope: str) -> None:
        """And the scopes inside it. Each scope is cleared atomically."""
