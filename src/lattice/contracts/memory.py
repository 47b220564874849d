"""The protocol of the stores that hold memory."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeAlias

Scopes: TypeAlias = tuple[str, ...]
"""A scope's path, then those of the scopes around it. Each ends in `/`, and the root is `/`."""


class Entry(NamedTuple):
    """One value in memory."""

    key: str
    value: bytes
    about: bytes
    """What a search compares in place of the key and value, if anything."""
    cached: bytes
    """The vector that a search worked out. A new value drops it."""


class MemoryStore(Protocol):
    """Where memory is kept. Each call is atomic.

    An expired entry is never seen, and does not count towards a scope's size.
    """

    async def get(self, scopes: Scopes, key: str, touch: bool) -> bytes | None:
        """Read a key from the first scope that has it. With `touch`, that counts as a use."""

    async def put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        """Store an entry, and drop the scope's least recently used until it has `most`."""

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
        """Store an entry in the first scope, but only if `get` would give `seen`."""

    async def delete(self, scope: str, key: str) -> bool: ...

    async def keys(self, scope: str) -> list[str]: ...

    async def entries(self, scope: str) -> list[Entry]: ...

    async def cache(self, scope: str, entries: Sequence[Entry]) -> None:
        """Store each entry's `cached`, unless the entry has changed."""

    async def clear(self, scope: str) -> None:
        """Empty a scope and those inside it, each atomically."""
