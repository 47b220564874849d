"""Cuts text into the terms of the full-text index, so that both databases find the same runs.

Case, accents and punctuation are dropped. What is left between two spaces is indexed from each of
its characters on, a few characters at a time, and a query asks for terms that begin with its own.
So `A-17`, an address or a part of a compound word is found only where it stands together. Scripts
that put no spaces between words are indexed the same way, in shorter terms.

A term holds no ASCII character but letters and digits, so neither database reads syntax into it.
Stored terms depend on these rules: a change to them needs a migration that clears the index.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

_WIDTH, _UNSPACED_WIDTH = 12, 4
_SHORTEST_PART = 3
"""A shorter query must be a whole word, since it would be a part of nearly every text."""
_CHARS_WITH_PARTS = 100_000
"""Past this much text, words are indexed only from their starts, which takes far less room."""
_MOST_TERMS = 64

_UNSPACED = (
    "\u0e00-\u109f"  # Thai, Lao, Tibetan and Burmese
    "\u1780-\u17ff"  # Khmer
    "\u3005-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # Chinese and Japanese
    "\uac00-\ud7af"  # Korean, which joins particles to its words
)
_STRETCH = re.compile(f"[{_UNSPACED}]+|[^ {_UNSPACED}]+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
# Accents, the vowel points of Hebrew and Arabic, Arabic's tatweel, and variation selectors.
_IS_OPTIONAL_MARK = re.compile(
    "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]"
).match
# Letters that Unicode does not decompose, and that people type in these plainer forms.
_PLAIN_LETTERS = {
    **{"\u0131": "i", "ø": "o", "ł": "l", "đ": "d", "ħ": "h", "æ": "ae", "œ": "oe", "\u02bc": "-"},
    **{"\u06cc": "\u064a", "\u0649": "\u064a", "\u06a9": "\u0643"},
}


class Term(NamedTuple):
    """One thing that a query asks of the index."""

    text: str
    is_prefix: bool


def indexed_terms(text: str, *, with_parts: bool = True) -> set[str]:
    """Return the terms under which a text is indexed."""
    terms: set[str] = set()
    room = _CHARS_WITH_PARTS if with_parts else 0
    for stretch in dict.fromkeys(_stretches(text)):
        cut = _cached_terms if len(stretch) <= 2 * _WIDTH else _terms
        terms.update(cut(stretch, room > 0 and len(stretch) <= _CHARS_WITH_PARTS))
        room -= len(stretch)
    return terms


def query_terms(text: str) -> list[Term]:
    """Return the terms that a text must have, all of them, to match this query."""
    terms: list[Term] = []
    for stretch in _stretches(text):
        if _IS_UNSPACED(stretch):
            starts = range(max(1, len(stretch) - _UNSPACED_WIDTH + 1))
            windows = (stretch[at : at + _UNSPACED_WIDTH] for at in starts)
            terms += (Term(each, len(each) < _UNSPACED_WIDTH) for each in windows)
            continue
        joined = stretch.replace("-", "")
        for at in _starts(stretch):
            window = joined[at : at + _WIDTH]
            terms.append(Term(window, len(joined) >= _SHORTEST_PART and len(window) < _WIDTH))
            if at + _WIDTH >= len(joined):
                break
    return list(dict.fromkeys(terms))[:_MOST_TERMS]


def _terms(stretch: str, with_parts: bool) -> tuple[str, ...]:
    if _IS_UNSPACED(stretch):
        return tuple(stretch[at : at + _UNSPACED_WIDTH] for at in range(len(stretch)))
    joined, starts = stretch.replace("-", ""), set(_starts(stretch))
    if with_parts:  # A long query's last term may be of any length.
        starts.update(range(len(joined) - (_SHORTEST_PART - 1) * (len(joined) <= _WIDTH)))
    short_words = (word for word in stretch.split("-") if 0 < len(word) < _SHORTEST_PART)
    return (*(joined[at : at + _WIDTH] for at in starts), *short_words)


_cached_terms = lru_cache(maxsize=20_000)(_terms)


def _starts(stretch: str) -> Iterator[int]:
    """Yield the places that are always indexed: each word's start, and steps through a long one."""
    lengths = [len(word) for word in stretch.split("-")]
    for length, end in zip(lengths, accumulate(lengths), strict=True):
        yield from range(end - length, end, _WIDTH)


def _stretches(text: str) -> list[str]:
    """Fold a text, and split it at spaces and where an unspaced script begins or ends."""
    folded = text.translate(_FOLDED)
    if folded.isascii():
        return folded.split()
    return _STRETCH.findall(unicodedata.normalize("NFC", folded))


class _Folded(dict[int, str]):
    """Gives `str.translate` each character's plain form, and `-` for punctuation."""

    def __missing__(self, code: int) -> str:
        plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", chr(code)).casefold())
        self[code] = folded = "".join(map(_fold, plain))
        return folded


def _fold(character: str) -> str:
    category = unicodedata.category(character)
    if _IS_OPTIONAL_MARK(character) or (category == "Cf" and character != "\u200b"):
        return ""
    if category == "Nd":
        return str(unicodedata.decimal(character))
    if category[0] in "LMN":
        return _PLAIN_LETTERS.get(character, character)
    if category in ("So", "Sc") and not character.isascii():  # An emoji or a currency's sign.
        return f" {character} "
    return "-" if category[0] in "PS" and not _IS_UNSPACED(character) else " "


_FOLDED = _Folded()
