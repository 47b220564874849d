"""A text's features for the heads: two vectors from the embedder, and its words."""

import hashlib
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from lattice.contracts.heads import OnProgress
from lattice.heads.arrays import Array, Floats, snapped, unit
from lattice.heads.background_texts import BACKGROUND
from lattice.heads.disk_cache import DiskCache
from lattice.heads.encoder import Encoder
from lattice.text.name_words import UNSPACED as UNSPACED
from lattice.util.cache import cache_key

BUCKETS = 1 << 20

_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+|[?!%$€£@]")
_JOINT = re.compile(r"[_./-]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_TEXTS_AT_ONCE = 1024
_SPARE_VECTORS = 4096
_WINDOW = 128
"""In tokens. Attention's cost grows with the square of it, and longer windows label no better."""


class TextFeatures:
    """Turns texts into centred vectors, and caches those of examples on disk."""

    def __init__(self, encoder: Encoder, store: DiskCache) -> None:
        self.encoder = encoder
        self.encoder_for: Callable[[str], Encoder | None] = lambda _: encoder
        """Gives the embedder that can read a text's language, if there is one."""
        self.store = store

    def vectors(self, texts: Sequence[str]) -> Floats:
        """Return each text's embedding and its middle layer's mean, as two unit vectors."""
        views = zip(self.encoder.embed(texts, _WINDOW), self._origins, strict=True)
        return snapped(np.hstack([unit(view - origin) for view, origin in views]))

    def cached_vectors(
        self, texts: Sequence[str], topic: object, on_progress: OnProgress | None = None
    ) -> Floats:
        """Return `vectors`, embedding only the texts that are new since this topic was cached."""
        key = cache_key("vectors", self.encoder.identity, topic)
        width = self.encoder.dimensions + self.encoder.state_size
        kept = self.store.read(key) or {
            "marks": np.zeros(0, np.uint64),
            "vectors": np.zeros((0, width), np.float16),
        }
        marks = [_digest(text) for text in texts]
        places = {mark: place for place, mark in enumerate(kept["marks"].tolist())}
        new = {mark: text for mark, text in zip(marks, texts, strict=True) if mark not in places}
        known = kept["vectors"]
        if new:
            fresh = list(new.values())
            made = []
            for at in range(0, len(fresh), _TEXTS_AT_ONCE):
                made.append(self.vectors(fresh[at : at + _TEXTS_AT_ONCE]).astype(np.float16))
                if on_progress:
                    on_progress(at + len(made[-1]), len(fresh))
            known = np.vstack([known, *made])
            places.update({mark: len(kept["marks"]) + at for at, mark in enumerate(new)})
            used = dict.fromkeys(marks)
            keep = [*[mark for mark in places if mark not in used][-_SPARE_VECTORS:], *used]
            rows = [places[mark] for mark in keep]
            self.store.write(key, {"marks": np.array(keep, np.uint64), "vectors": known[rows]})
        vectors: Floats = known[[places[mark] for mark in marks]].astype(np.float32)
        return vectors

    @cached_property
    def _origins(self) -> list[Array]:
        key = cache_key("origins", self.encoder.identity)
        kept = self.store.read(key)
        if not kept:
            outer, inner = self.encoder.embed(BACKGROUND)
            kept = {"outer": outer.mean(axis=0), "inner": inner.mean(axis=0)}
            self.store.write(key, kept)
        return [kept["outer"], kept["inner"]]


def spelled_out(name: str) -> str:
    """Split a name such as `lostOrStolen_card` into words."""
    return _JOINT.sub(" ", name).strip() or name


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def terms(texts: Iterable[str]) -> sparse.csr_array:
    """Return the hashed words, and pairs of words, that each text has."""
    return hashed([*words, *map(" ".join, pairwise(words))] for words in map(words_of, texts))


def hashed(rows: Iterable[Iterable[str]]) -> sparse.csr_array:
    columns = [
        np.array(sorted({zlib.crc32(_bytes(each)) % BUCKETS for each in row}), np.int32)
        for row in rows
    ]
    return present(
        np.concatenate([np.zeros(0, np.int32), *columns]), np.cumsum([0, *map(len, columns)])
    )


def present(columns: Array, row_starts: Array) -> sparse.csr_array:
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, row_starts), shape=(len(row_starts) - 1, BUCKETS))


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(_bytes(text), digest_size=8).digest())
