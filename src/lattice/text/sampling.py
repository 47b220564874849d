"""Takes a bounded sample of texts to learn from, which does not depend on their order."""

import zlib
from collections.abc import Sequence

from lattice.util.patterns import lazy_pattern

MOST_TEXTS = 20_000
MOST_CHARACTERS = 8_000_000

_WORD = lazy_pattern(r"[^\W_]")


def text_key(text: str) -> str:
    """Return a key that is equal for texts which differ only in case and spacing."""
    return " ".join(text.casefold().split())


def sample_of(texts: Sequence[str]) -> list[int]:
    """Return the places of the sample's texts, in order. None is a repeat, or has no word."""
    firsts: dict[str, int] = {}
    for place, text in enumerate(texts):
        if _WORD.search(text):
            firsts.setdefault(text_key(text), place)
    shuffled = sorted(firsts, key=lambda key: (zlib.crc32(key.encode(errors="replace")), key))
    places, room = [], MOST_CHARACTERS
    for key in shuffled[:MOST_TEXTS]:
        if len(key) <= room:
            room -= len(key)
            places.append(firsts[key])
    return sorted(places)
