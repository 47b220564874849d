"""Finds rows by a name. `NameIndex` ranks the candidates, and the rules here say which are sure.

Spelling alone cannot tell a slip from another company: Johnson and Johnston both exist. So a name
is sure only where it differs in ways that leave it the same name.
"""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE
from lattice.tables.lookup.keys import MAX_CANDIDATES, Found
from lattice.text.name_words import Words, read, without_legal_form
from lattice.text.names import NameIndex

_SHORTEST_SLIP, _NEAREST = 6, 5
_WRITTEN_OUT = re.compile("[aou]e")
_UMLAUT = re.compile("[äöüæøœ]")


class NameColumn:
    """Indexes one column of names."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._cells = cells
        self._rows: dict[str, list[int]] = defaultdict(list)
        """By the letters of the name without its legal form."""
        self._forms: list[Words] = []
        self._words: dict[str, Words] = {}
        for row, cell in enumerate(cells):
            words, form = _split(cell)
            self._forms.append(form)
            if letters := "".join(words):
                self._rows[letters].append(row)
                self._words.setdefault(letters, words)

    def find(self, value: str) -> Found:
        words, form = _split(value)
        alike = self._rows.get("".join(words), [])
        same = [row for row in alike if self._agrees(row, value, form)]
        exact = [row for row in same if self._forms[row] == form]
        if exact and (form or exact == same):
            return Found(exact, alike)
        if same:  # One of the two has no legal form, so it may have been cut short.
            longer = [] if form else self._beginning_with(words)
            rivals = [*alike, *longer]
            return Found(same if rivals == same else (), rivals, is_exact=False, misspelt=same)
        return self._approximate(value, alike)

    def _agrees(self, row: int, value: str, form: Words) -> bool:
        """Tell whether a row with the same letters has no other legal form and no other vowel."""
        own = self._forms[row]
        return (own == form or not (own and form)) and _same_vowels(value, self._cells[row])

    def _beginning_with(self, words: Words) -> list[int]:
        start = bisect_right(self._in_order, words)
        following = self._in_order[start : start + MAX_CANDIDATES]
        longer = (each for each in following if each[: len(words)] == words)
        return [row for each in longer for row in self._rows["".join(each)]]

    def _approximate(self, value: str, alike: list[int]) -> Found:
        chances = self._index.chances(value, allow_none=True).options
        sure = [at for at, chance in chances.items() if chance >= DEFAULT_MIN_CONFIDENCE]
        rows, lines = self._rows_of(sure), value.strip().splitlines()
        is_long = len(lines) > 1
        head = _head(lines)
        same = [row for row in rows if any(self._names(line, row, is_long) for line in head)]
        if same and not alike:
            return Found(same, is_exact=False)
        near = [*alike, *rows, *self._rows_of(self._index.resembling(value, _NEAREST))]
        return Found(near=near, misspelt=[row for row in near if self._is_misspelt(value, row)])

    def _is_misspelt(self, value: str, row: int) -> bool:
        from rapidfuzz.distance import OSA

        (words, form), (own, own_form) = _split(value), _split(self._cells[row])
        letters = "".join(own)
        is_close = OSA.distance("".join(words), letters) <= min(len(letters) // _SHORTEST_SLIP, 2)
        return is_close and (form == own_form or not (form and own_form))

    def _rows_of(self, options: list[int]) -> list[int]:
        return [row for at in options for row in self._rows[self._letters[at]]]

    def _names(self, line: str, row: int, is_one_of_many: bool) -> bool:
        """Tell whether a line is this row's whole name, with at most one harmless slip."""
        words, form = _split(line)
        own, own_form = _split(self._cells[row])
        if is_one_of_many and not form:  # The name may go on in the next line.
            return False
        if "".join(words) == "".join(own):
            return self._agrees(row, line, form)
        if len(words) != len(own) or not self._agrees(row, line, form):
            return False
        (at, *others) = (at for at, word in enumerate(words) if word != own[at])
        # The first word tells companies apart, and any word tells people apart.
        is_trade = at > 0 and bool(form or own_form)
        return not others and _is_slip(words[at], own[at], is_trade)

    @cached_property
    def _letters(self) -> list[str]:
        return list(self._rows)

    @cached_property
    def _in_order(self) -> list[Words]:
        return sorted(self._words.values())

    @cached_property
    def _index(self) -> NameIndex:
        return NameIndex([self._cells[rows[0]] for rows in self._rows.values()])


def _head(lines: list[str]) -> list[str]:
    """Return a text's first line, and the second if the first is a title such as `Invoice 7`.

    Further down, a document also names its bank, its carrier and its addressee.
    """
    filled = [each for each in lines if each.strip()][:2]
    words, form = _split(filled[0]) if filled else ((), ())
    is_title = not form and sum(len(each) > 3 and each.isalpha() for each in words) <= 1
    is_numbered = len(words) == 1 or any(map(str.isdigit, "".join(words)))
    return filled if is_title and is_numbered else filled[:1]


def _split(name: str) -> tuple[Words, Words]:
    return without_legal_form(read(name).words)


def _same_vowels(first: str, second: str) -> bool:
    """Tell Bauer from Baur: an `e` may come and go only where the other has an umlaut."""
    texts = [unicodedata.normalize("NFC", each).casefold() for each in (first, second)]
    counts = [len(_WRITTEN_OUT.findall(each)) for each in texts]
    return abs(counts[0] - counts[1]) <= len(_UMLAUT.findall("".join(texts)))


def _is_slip(typed: str, word: str, is_trade: bool) -> bool:
    """Tell whether two letters were swapped, or one was dropped or added inside a trade's name."""
    from rapidfuzz.distance import OSA, Hamming

    if len(word) < _SHORTEST_SLIP or not word.isalpha() or OSA.distance(typed, word) != 1:
        return False
    if len(typed) == len(word):
        return typed[0] == word[0] and Hamming.distance(typed, word) == 2
    return is_trade and (typed[0], typed[-1]) == (word[0], word[-1])
