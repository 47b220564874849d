"""Splits names and texts into words that compare the same however they are typed."""

import unicodedata
from collections.abc import Collection, Iterator
from typing import NamedTuple

from lattice.util.patterns import lazy_pattern

Words = tuple[str, ...]

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that put no space between words. Each of their characters counts as one."""

_INDIC = "\u0900-\u0963\u0970-\u0dff"  # Their vowel signs are not letters to `\w`.
_WORD = lazy_pattern(rf"[{UNSPACED}]|\d+|(?:[^\W\d_{UNSPACED}]+|(?!\d)[{_INDIC}])+|&")
_ACCENTS = lazy_pattern("[\u0300-\u036f]")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "a", "œ": "o", "&": "and"})
_UMLAUT = lazy_pattern("(?<=[aou])e")
_INITIALS = lazy_pattern(r"(?<=\b[^\W\d])[./](?=[^\W\d]\b)")
_SHORT_FORMS = {"limited": "ltd", "incorporated": "inc", "corporation": "corp", "company": "co"}
_LEGAL_FORM = lazy_pattern(
    "ltd|inc|corp|co|llc|llp|lp|plc|pty|pte|gmbh|mbh|ag|kg|ohg|ug|se|ev|bv|nv|sa|sas|sarl|srl|spa"
    "|sl|lda|ltda|ab|as|aps|oy|oyj|kft|sro|sdn|bhd|kk"
)
_LEAST_LIKENESS, _ABBREVIATION = 79, 0.85


class Text(NamedTuple):
    """A text's words, and what is known of each."""

    words: Words
    capitals: list[bool]
    gaps: list[str]
    """What stands between it and the word before."""


def read(text: str) -> Text:
    """Split a text into words, in which Müller, Mueller and MULLER are the same."""
    text = _INITIALS.sub("", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    words, capitals, gaps, end = [], [], [], 0
    for found in _WORD.finditer(text):
        word = _UMLAUT.sub("", found[0].casefold().translate(_LETTERS))
        words.append(_SHORT_FORMS.get(word, word))
        capitals.append(found[0][0].isupper())
        gaps.append(text[end : found.start()])
        end = found.end()
    return Text(tuple(words), capitals, gaps)


def is_legal_form(word: str) -> bool:
    return bool(_LEGAL_FORM.fullmatch(word))


def without_legal_form(words: Words) -> tuple[Words, Words]:
    """Split a company's name from the `Ltd` or `GmbH & Co. KG` that ends it."""
    end = len(words)
    while end > 1 and (is_legal_form(words[end - 1]) or words[end - 1 : end + 1] == ("and", "co")):
        end -= 1
    return words[:end], words[end:]


def misspellings(word: str, others: Collection[str]) -> Iterator[tuple[str, float]]:
    """Yield the others that may be a slip for this word or its abbreviation, and how like it."""
    from rapidfuzz import fuzz, process

    if word.isdigit() or len(word) < 4:
        return
    for other, likeness, _ in process.extract(
        word, others, scorer=fuzz.ratio, score_cutoff=_LEAST_LIKENESS
    ):
        yield other, likeness / 100
    yield from ((word[:n], _ABBREVIATION) for n in range(3, len(word)) if word[:n] in others)


def trigrams(words: Words) -> list[str]:
    padded = (f" {word} " for word in words)
    return list(dict.fromkeys(each[at : at + 3] for each in padded for at in range(len(each) - 2)))
