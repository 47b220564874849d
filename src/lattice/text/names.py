"""Finds the options that a text names, exactly or with other spelling.

An option's names are the values of those fields that tell the options apart, such as its id, name
or tax number. Other fields, such as a town, only break ties. LLM_CHOOSE and the `table` tool
both match names with this.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lattice.lir.values import Json
from lattice.text.name_words import (
    Text,
    Words,
    is_legal_form,
    misspellings,
    read,
    trigrams,
    without_legal_form,
)

_DISTINCT_SHARE, _RESEMBLANCE = 0.6, 0.45
_MOST_WORDS, _CANDIDATES = 16, 60
_SHORTEST_NUMBER = 5

# The log odds that a text names an option. Raise `HEADS_VERSION` after changing one.
_SPELLING, _VERBATIM, _DETAIL = 20.0, 3.0, 2.5
"""For the share of a name that is there, for all of it in order, and for another field's value."""
_BY_CHANCE, _OTHER_NAME = 9.0, 11.0
"""Penalties for a name that may be there by chance, and for one that is part of another."""
_NAMED = 18.0
"""From this score a name counts as a longer name."""
_UNNAMED_LEVELS = {False: 15.5, True: 16.5}
"""The score of naming no option, by whether none may be chosen."""


class _Name(NamedTuple):
    """One name of an option, as words."""

    option: int
    words: Words
    legal_form: Words


class _Match(NamedTuple):
    """A place where a text matches a name, and its score."""

    name: _Name
    score: float
    places: frozenset[int]
    """Those of the text's words that it accounts for."""


class Chances(NamedTuple):
    """The chance that a text names each option, by its place, and that it names none."""

    options: dict[int, float]
    unnamed: float
    lookalikes: frozenset[int]
    """The options with much of a name in the text, whether or not they are meant."""


class NameIndex:
    """The names of one list's options, by their letters and by their trigrams."""

    def __init__(self, items: Sequence[Json]) -> None:
        columns: dict[str, list[tuple[int, Words]]] = defaultdict(list)
        for option, item in enumerate(items):
            for column, value in _values(item, ""):
                if words := read(value).words:
                    columns[column].append((option, words))
        self._names: list[_Name] = []
        self._details: dict[int, list[Words]] = defaultdict(list)
        for values in columns.values():
            is_distinct = len({words for _, words in values}) >= _DISTINCT_SHARE * len(values)
            for option, words in values:
                letters = "".join(words)
                is_chance = len(letters) < (_SHORTEST_NUMBER if letters.isdigit() else 2)
                if is_distinct and not is_chance and len(words) <= _MOST_WORDS:
                    self._names.append(_Name(option, *without_legal_form(words)))
                else:
                    self._details[option].append(words)
        counts = Counter(word for each in self._names for word in set(each.words))
        self._rarity = {word: math.log(1 + len(items) / count) for word, count in counts.items()}
        self._by_letters: dict[str, list[int]] = defaultdict(list)
        self._by_trigram: dict[str, list[int]] = defaultdict(list)
        for number, name in enumerate(self._names):
            self._by_letters["".join(name.words)].append(number)
            if not name.words[-1].isdigit():  # A code has no other spelling.
                for trigram in trigrams(name.words):
                    self._by_trigram[trigram].append(number)
        self._weights = {
            trigram: math.log(1 + len(self._names) / len(numbers))
            for trigram, numbers in self._by_trigram.items()
        }
        self._sizes = [0.0] * len(self._names)
        for trigram, numbers in self._by_trigram.items():
            for number in numbers:
                self._sizes[number] += self._weights[trigram]

    def chances(self, text: str, *, allow_none: bool) -> Chances:
        """Weigh the options that the text names against the chance that it names none."""
        scores, lookalikes = self._scores(text)
        level = _UNNAMED_LEVELS[allow_none]
        peak = max([level, *scores.values()])
        odds = {option: math.exp(score - peak) for option, score in scores.items()}
        total = math.fsum([math.exp(level - peak), *odds.values()])
        named = {at: each / total for at, each in odds.items()}
        return Chances(named, math.exp(level - peak) / total, lookalikes)

    def _scores(self, source: str) -> tuple[dict[int, float], frozenset[int]]:
        """Return the log odds of each option that the text may name, and the lookalikes."""
        text = read(source)
        matches = [*self._exact(text.words), *self._misspelt(text.words)]
        longer = {each.places for each in matches if each.score >= _NAMED}
        spaced, best = f" {' '.join(text.words)} ", dict[int, float]()
        lookalikes = set()
        for name, score, places in matches:
            if not _is_written_as_name(name, places, text):
                score -= _BY_CHANCE
            elif score >= _SPELLING / 2:
                lookalikes.add(name.option)
            details = self._details.get(name.option, ())
            score += _DETAIL * any(f" {' '.join(each)} " in spaced for each in details)
            score += self._context(name, places, text)
            # "Acme" is not meant where the text goes on, and "Acme Steel" accounts for that too.
            score -= _OTHER_NAME * any(places < each for each in longer)
            best[name.option] = max(score, best.get(name.option, score))
        return best, frozenset(lookalikes)

    def _exact(self, words: Words) -> Iterator[_Match]:
        """Yield the names that are in the text, whatever their case, spacing and accents."""
        score = _SPELLING + _VERBATIM
        for start in range(len(words)):
            letters = ""
            for end, word in enumerate(words[start : start + _MOST_WORDS], start + 1):
                letters += word
                for number in self._by_letters.get(letters, ()):
                    yield _Match(self._names[number], score, frozenset(range(start, end)))

    def _misspelt(self, words: Words) -> Iterator[_Match]:
        """Yield the names with the largest share of their trigrams in the text."""
        sizes = self._sizes
        shared = {at: each / sizes[at] for at, each in enumerate(self._shared(words)) if each}
        places = defaultdict(list)
        for place, word in enumerate(words):
            places[word].append(place)
        # A word of one name is no slip for a word of another.
        unknown = [word for word in places if word not in self._rarity]
        for number in heapq.nlargest(_CANDIDATES, shared, key=shared.__getitem__):
            name = self._names[number]
            found = sorted(
                (place, slot, likeness * self._rarity[word])
                for slot, word in enumerate(name.words)
                for other, likeness in [(word, 1.0), *misspellings(word, unknown)]
                for place in places.get(other, ())
            )
            if found:
                weight, stretch = _best_stretch(found, len(name.words))
                share = weight / sum(self._rarity[word] for word in name.words)
                yield _Match(name, _SPELLING * share, stretch)

    def resembling(self, name: str, limit: int) -> list[int]:
        """Return the options that hold much of a name, or that it holds much of, likest first."""
        words = without_legal_form(read(name).words)[0]
        rarest = math.log(1 + len(self._names))
        size = sum(self._weights.get(each, rarest) for each in trigrams(words))
        likeness = {
            number: weight / (own + size)
            for number, (weight, own) in enumerate(
                zip(self._shared(words), self._sizes, strict=True)
            )
            if weight and weight >= _RESEMBLANCE * (own if own < size else size)
        }
        likest = heapq.nlargest(limit, likeness, key=likeness.__getitem__)
        return [self._names[number].option for number in likest]

    def _shared(self, words: Words) -> list[float]:
        """Return, for each name, the weight of its trigrams that these words have too."""
        shared = [0.0] * len(self._names)
        for trigram in trigrams(words):
            weight = self._weights.get(trigram, 0.0)
            for number in self._by_trigram.get(trigram, ()):
                shared[number] += weight
        return shared

    def _context(self, name: _Name, places: frozenset[int], text: Text) -> float:
        """Score the words around a match, which may show that it is part of another name."""
        words, capitals, gaps = text
        first, end = min(places), max(places) + 1
        after = words[end : end + len(name.legal_form)]
        has_form = bool(after) and after == name.legal_form
        score = _DETAIL * has_form
        if name.legal_form and after and is_legal_form(after[0]) and after[0] != name.legal_form[0]:
            score -= _OTHER_NAME
        beside = [at for at in range(first, end) if at not in places]
        beside += [first - 1] if first and gaps[first] in (" ", "-") else []
        beside += [end] if not has_form and gaps[end : end + 1] in ([" "], ["-"]) else []
        own = {word for each in self._details.get(name.option, ()) for word in each}
        is_name = any(
            capitals[at] and words[at] in self._rarity and words[at] not in own for at in beside
        )
        score -= _OTHER_NAME * (is_name and not name.words[-1].isdigit())
        return score


def _is_written_as_name(name: _Name, places: frozenset[int], text: Text) -> bool:
    """Tell a name from plain words, such as `exchange rate`, which a text may hold by chance."""
    words, capitals, gaps = text
    after = words[max(places) + 1 :][:1]
    if name.legal_form and (len(places) > 1 or any(map(is_legal_form, after))):
        return True
    if len(places) == len(words) or not all(words[at].islower() for at in places):
        return True  # It is all that there is, or has digits or a script without capitals.
    if len(places) > 1:
        return capitals[max(places)]
    (at,) = places  # A sentence's first word has a capital anyway.
    is_line = (not at or "\n" in gaps[at]) and "\n" in "".join(gaps[at + 1 : at + 2])
    is_inside = at > 0 and not gaps[at].strip(" *:")
    return capitals[at] and (is_line or is_inside)


def _best_stretch(found: list[tuple[int, int, float]], size: int) -> tuple[float, frozenset[int]]:
    """Find the stretch of a text that holds most of a name. `found` has place, word and weight."""
    best: tuple[float, frozenset[int]] = 0.0, frozenset()
    for first, (start, _, _) in enumerate(found):
        slots: dict[int, tuple[float, int]] = {}
        for place, slot, weight in found[first : first + 4 * size]:
            if place <= start + size:
                slots[slot] = max((weight, place), slots.get(slot, (0.0, 0)))
        if (total := sum(weight for weight, _ in slots.values())) > best[0]:
            best = total, frozenset(place for _, place in slots.values())
    return best


def _values(value: Json, column: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _values(each, f"{column}.{key}")
    elif isinstance(value, list):
        for each in value:
            yield from _values(each, column)
    elif isinstance(value, str) or (type(value) is int and column.lower().endswith("id")):
        yield column, str(value)
