"""What a caption or a field's name means, by a glossary of the words of business documents.

"Gesamtbetrag inkl. MwSt.", "Total TTC" and `gross_total` all come to the concepts `total` and
`gross`, so they can be compared whatever their languages.
"""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from lattice.util.patterns import lazy_pattern

_PLAIN = str.maketrans({"ł": "l", "ø": "o", "ı": "i", "đ": "d", "°": "o", "æ": "ae", '"': ""})
_INITIALS = lazy_pattern(r"(?<![^\W\d_]{2})(?<=[^\W\d_])\.(?=[^\W\d_](?![^\W\d_]))")
_WORD = lazy_pattern(r"(?:[^\W\d_]|[\u0900-\u0963\u0e31-\u0e4e])+|[#%]")
_SHORTEST_PART = 5
_FIRST_UNSPACED = "\u0e00"
_LONGEST_ENDING = 3
_STEM = 6


class Meaning(NamedTuple):
    """The concepts that a caption names, and its words that the glossary lacks."""

    concepts: tuple[str, ...] = ()
    """In the order of their words."""
    unknown: tuple[str, ...] = ()
    """The stems of the words that the glossary lacks."""
    is_translated: bool = False
    """The glossary did not know the words, and this is the meaning of others like them."""

    def __bool__(self) -> bool:
        return bool(self.concepts or self.unknown)

    def has(self, *concepts: str) -> bool:
        """Say whether it has any of these concepts."""
        return any(each in self.concepts for each in concepts)

    def joined(self, other: "Meaning") -> "Meaning":
        is_translated = self.is_translated or other.is_translated
        return Meaning(self.concepts + other.concepts, self.unknown + other.unknown, is_translated)


@lru_cache(maxsize=1 << 14)
def words_of(text: str) -> tuple[str, ...]:
    """Return a text's words without case or accents. "T.V.A." is one word, and digits are none."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_PLAIN))
    plain = "".join(each for each in letters if not unicodedata.combining(each))
    return tuple(_WORD.findall(_INITIALS.sub("", plain.casefold())))


@lru_cache(maxsize=1 << 14)
def meaning_of(caption: str) -> Meaning:
    terms, long_term = _glossary()
    concepts: list[str] = []
    unknown: list[str] = []
    text = " ".join(words_of(caption))
    pieces = long_term.split(f" {text} ")
    for at, piece in enumerate(pieces):
        if at % 2:
            concepts += terms[piece.replace(" ", "")]
            continue
        for found in re.finditer(r"\S+", piece):
            word = found[0]
            is_ending, is_prefix = found.start() == 0, found.end() == len(piece)
            if is_ending and word not in terms and (word[0] == "s" or word[1:] == "nr"):
                word = word[1:]  # As in "Rechnungsnr" and "Fakturanr".
            is_slight = (is_ending or is_prefix) and len(word) <= _LONGEST_ENDING
            known = terms.get(word)
            if known is not None and not (is_slight and _is_inflection(word, known)):
                concepts += known
            elif not is_slight and len(word) > 1:
                unknown.append(word[:_STEM])
    return Meaning(_combined(concepts), tuple(unknown))


def _is_inflection(word: str, concepts: list[str]) -> bool:
    """Say whether a short word is an affix, like "re" in "refacturation", unlike "nr"."""
    return len(word) <= 2 and "number" not in concepts


def _combined(concepts: list[str]) -> tuple[str, ...]:
    """Combine concepts: with tax is gross, and without tax is net.

    "VAT included" is the tax itself, unless it is said of a total.
    """
    is_whole = "total" in concepts and "part" in concepts and concepts[-1] == "part"
    for word, result in (("excluding", "net"), ("including", "gross"), ("part", "gross")):
        if "tax" in concepts and word in concepts and (word != "part" or is_whole):
            concepts = [result if each == "tax" else each for each in concepts]
    if "including" in concepts:  # A total that includes the shipping is not the shipping.
        at = concepts.index("including")
        concepts[at:] = [each for each in concepts[at:] if each not in _INCLUDED]
    return tuple(dict.fromkeys(each for each in concepts if each not in _LINKS))


_INCLUDED = frozenset({"delivery", "discount", "fee", "tip", "rounding"})
_LINKS = frozenset({"including", "excluding", "part"})


@cache
def _glossary() -> tuple[dict[str, list[str]], re.Pattern[str]]:
    """Return each term's concepts, and a pattern of the terms that are more than a short word."""
    terms: dict[str, list[str]] = {}
    patterns: dict[str, int] = {}
    entries = tomllib.loads((files(__package__) / "glossary.toml").read_text("utf-8"))
    for concepts, listed in entries.items():
        for words in map(words_of, listed.split(",")):
            term = "".join(words)
            terms.setdefault(term, concepts.split())
            if len(words) > 1:
                end = "" if len(words[-1]) >= _SHORTEST_PART else "(?= )"
                patterns[f"(?<= ){' ?'.join(words)}{end}"] = len(term)
            elif len(term) >= _SHORTEST_PART or term >= _FIRST_UNSPACED:
                patterns[term] = len(term)
    longest_first = sorted(patterns, key=lambda each: -patterns[each])
    return terms, re.compile(f"({'|'.join(longest_first)})")
