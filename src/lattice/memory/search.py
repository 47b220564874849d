"""Similarity search. An entry is embedded when it is first searched, so that writes are cheap."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lattice.contracts.heads import Embedder
from lattice.contracts.memory import Entry, MemoryStore, Scopes
from lattice.lir.errors import UsageError
from lattice.lir.values import Json
from lattice.memory.values import MAX_TEXT_CHARS, TEXT, VECTOR, checked_text, decode
from lattice.util.vectors import Vectors, direction

_FLOAT = np.dtype("<f4")
_EMBED_TOGETHER = 256


@dataclass(frozen=True, slots=True)
class Match:
    """An entry that a search found."""

    key: str
    value: Json
    score: float
    """The cosine between the query and the entry."""
    scope: str


def packed(vector: object) -> bytes:
    return direction(vector).astype(_FLOAT).tobytes()


async def search(
    store: MemoryStore, scopes: Scopes, embedder: Embedder, query: object, limit: int
) -> list[Match]:
    seen: set[str] = set()
    found: list[tuple[str, Entry]] = []
    rows: list[bytes] = []
    wanted = checked_text(query) if isinstance(query, str) else direction(query)
    for scope in scopes:
        entries = [each for each in await store.entries(scope) if each.key not in seen]
        seen.update(each.key for each in entries)
        if isinstance(wanted, str):
            rows += await _embedded(store, scope, entries, embedder)
        else:
            entries = [each for each in entries if each.about.startswith(VECTOR)]
            rows += [each.about[1:] for each in entries]
        found += [(scope, each) for each in entries]
    if not found:
        return []
    vector = direction((await embedder.embed([wanted]))[0]) if isinstance(wanted, str) else wanted
    scores = _matrix(rows, found, len(vector)) @ vector
    best = np.flatnonzero(scores >= np.sort(scores)[-min(limit, len(scores))])
    ranked = sorted(best, key=lambda at: (-scores[at], found[at][1].key))[:limit]
    return [_match(*found[at], float(scores[at])) for at in ranked]


async def _embedded(
    store: MemoryStore, scope: str, entries: list[Entry], embedder: Embedder
) -> list[bytes]:
    mark = f"{embedder.name}\0".encode()
    cached = {each.key: each.cached for each in entries}
    stale = [each for each in entries if not each.cached.startswith(mark)]
    for start in range(0, len(stale), _EMBED_TOGETHER):
        part = stale[start : start + _EMBED_TOGETHER]
        vectors = await embedder.embed([_text_of(each) for each in part])
        for entry, vector in zip(part, vectors, strict=True):
            cached[entry.key] = mark + packed(vector)
        await store.cache(scope, [each._replace(cached=cached[each.key]) for each in part])
    return [each[len(mark) :] for each in cached.values()]


def _matrix(rows: list[bytes], found: list[tuple[str, Entry]], size: int) -> Vectors:
    for row, (_, entry) in zip(rows, found, strict=True):
        if (held := len(row) // _FLOAT.itemsize) != size:
            problem = f"the query has {size} dimensions, but the entry `{entry.key}` has {held}"
            raise UsageError(problem, fix="use one embedder throughout", code="bad_embedding")
    return np.frombuffer(b"".join(rows), _FLOAT).reshape(-1, size)


def _match(scope: str, entry: Entry, score: float) -> Match:
    return Match(entry.key, decode(entry.value), round(score, 6), scope.strip("/"))


def _text_of(entry: Entry) -> str:
    if entry.about.startswith(TEXT):
        return entry.about[1:].decode()
    return " ".join([f"{entry.key}:", *_words(decode(entry.value))])[:MAX_TEXT_CHARS]


def _words(value: Json) -> Iterator[str]:
    """Yield a value's words without JSON's punctuation, which makes all objects look alike."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield f"{name}:"
            yield from _words(item)
    elif isinstance(value, list):
        for item in value:
            yield from _words(item)
    elif value is not None:
        yield str(value)
