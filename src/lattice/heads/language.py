"""Tells which texts an English embedder cannot read.

Taking English for another language costs a large download, and the opposite mistake costs an unsure
row, so the test leans towards English. The embedder's own vocabulary settles nearly every English
text in microseconds. A language identifier is loaded only for the texts that remain.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]"
# A word that is no part of an address, a path or a code.
_WORD = regex.compile(
    rf"[{_UNSPACED}]|(?<!{_LETTER}|[\d_@./\\#'’-]){_LETTER}{{2,}}+(?![\d_@/\\]|\.[a-z])", regex.V1
)
_OTHER_SCRIPT = regex.compile(r"[^\p{Latin}\p{Common}\p{M}]")
_SHORT_ENGLISH = frozenset(["to", "of", "my", "it", "be", "at", "by", "we", "if", "up", "or", "is"])
"""Most other words of two letters are common in some other language too."""
_COMMON_PAIR, _COMMON, _RARE = 2100, 3200, 6000
"""BERT's English vocabulary is in order of frequency."""
_NAME_WEIGHT = 0.3
_LEAST_EVIDENCE, _LEAST_LOG_ODDS = 1.3, 14.0
_SAMPLE_CHARS = 4000
_IDENTIFIED = "en ca cs da de es et fi fr hr hu id it lt lv nl no pl pt ro sk sl sq sv tr vi"
"""The languages in Latin letters that are told apart. Rarer ones would claim English slang."""

Rank = Callable[[str], int | None]
"""Gives a word's place in the embedder's vocabulary, or None if it is not there whole."""


def is_english_vocabulary(rank: Rank) -> bool:
    """Tell whether an embedder knows English words, and not the commonest of other languages."""
    return all(map(rank, ("because", "should"))) and not any(map(rank, ("nicht", "porque")))


def is_foreign(text: str, rank: Rank) -> bool:
    """Tell whether a text is clearly in another language than English."""
    text = text[:_SAMPLE_CHARS]
    words = _WORD.findall(text.lower() if text.isupper() else text)
    english = unknown = other_script = 0.0
    telling = []
    for place, word in enumerate(words):
        is_name = place > 0 and word[0].isupper()
        weight, found = _NAME_WEIGHT if is_name else 1.0, rank(word.lower())
        if _OTHER_SCRIPT.search(word):
            other_script += weight * (0.75 if len(word) == 1 else 1.5)
        elif found is None:
            unknown += (not is_name) if word.isascii() else weight * 1.5
        elif len(word) > 4 or word.lower() in _SHORT_ENGLISH or (len(word) > 2 and found < _COMMON):
            if is_name:  # An English title says nothing of the sentence around it.
                continue
            english += 1
        elif found > (_RARE if len(word) > 2 else _COMMON_PAIR):
            unknown += (not is_name) / 2
        telling.append(word)
    if other_script >= max(_LEAST_EVIDENCE, english / 2):
        return True
    if unknown - english / 2 < _LEAST_EVIDENCE or unknown <= english:
        return False
    scores = dict(_identifier().rank(" ".join(telling)))
    return bool(-scores.pop("en") + max(scores.values()) > _LEAST_LOG_ODDS)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(_IDENTIFIED.split())
    return identifier
