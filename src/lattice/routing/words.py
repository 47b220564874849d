"""Embeds text without a model, by hashing its words and their pieces into a few slots.

Stored vectors and routers depend on this exact recipe. A new one needs a new embedder's name.
"""

import re
import unicodedata
import zlib
from collections.abc import Sequence

import numpy as np

from lattice.util.vectors import Vectors, direction

_WORD = re.compile(r"\w+")
_PIECE = 4
_FULL_WEIGHT_FROM = 5
"""Shorter words are mostly `the` and `of`, and count for less."""


def hashed(texts: Sequence[str], dimensions: int) -> Vectors:
    vectors = np.zeros((len(texts), dimensions), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for word in dict.fromkeys(_WORD.findall(unicodedata.normalize("NFKC", text).casefold())):
            pieces = _pieces(word)
            weight = min(len(word), _FULL_WEIGHT_FROM) / len(pieces) ** 0.5
            for piece in pieces:
                code = zlib.crc32(piece.encode())
                vector[code % dimensions] += weight if code >> 31 else -weight
        vector[:] = direction(vector)
    return vectors


def _pieces(word: str) -> list[str]:
    # Scripts that are written with no spaces have words of about two characters.
    size = 2 if unicodedata.east_asian_width(word[0]) == "W" else _PIECE
    padded = f"<{word}>"
    return [padded, *(padded[at : at + size] for at in range(len(padded) - size + 1))]
