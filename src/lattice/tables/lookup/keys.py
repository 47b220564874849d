"""Finds rows by an identifier, such as an IBAN. One that is nearly right is only a candidate."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

MAX_CANDIDATES = 10

_SPACING = re.compile(r"[\s\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]+")
_DASHES = re.compile("[\u2010-\u2015\u2212]")
_BETWEEN_KINDS = re.compile(r"(?<=[^\W\d])[-./](?=\d)|(?<=\d)[-./](?=[^\W\d])")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[-./](?=\d)")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
_MISREAD = str.maketrans("oil", "011")
_SHORTEST_GROUPED, _SHORTEST_NEAR, _SHORTEST_TWO_EDITS = 9, 5, 15


class Found(NamedTuple):
    """The rows that one column's value leads to, by their numbers."""

    same: Sequence[int] = ()
    near: Sequence[int] = ()
    """Rows that look like it, the likeliest first."""
    is_exact: bool = True
    misspelt: Sequence[int] = ()
    """Those of `near` that an identifier may confirm, as their names are a letter or two off."""


class KeyIndex:
    """Indexes one column of identifiers."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._rows: dict[str, list[int]] = defaultdict(list)
        for row, cell in enumerate(cells):
            if key := _key(cell):
                self._rows[key].append(row)

    def find(self, value: str) -> Found:
        key = _key(value)
        if rows := self._rows.get(key):
            return Found(rows)
        loose = _loose(key)
        alike = self._by_loose.get(loose, [])
        if len(alike) == 1 and _is_regrouped(key, alike[0]):
            return Found(self._rows[alike[0]])
        alike = [*alike, *(key for each in self._few_edits(loose) for key in self._by_loose[each])]
        return Found(near=[row for each in dict.fromkeys(alike) for row in self._rows[each]])

    @cached_property
    def _by_loose(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for key in self._rows:
            keys[_loose(key)].append(key)
        return keys

    @cached_property
    def _loose_keys(self) -> list[str]:
        return list(self._by_loose)

    def _few_edits(self, loose: str) -> list[str]:
        from rapidfuzz import distance, process

        if len(loose) < _SHORTEST_NEAR:  # Most short codes are one edit from several others.
            return []
        found = process.extract(
            loose,
            self._loose_keys,
            scorer=distance.OSA.distance,
            score_cutoff=2 if len(loose) >= _SHORTEST_TWO_EDITS else 1,
            limit=MAX_CANDIDATES,
        )
        return [each[0] for each in found]


def _key(value: str) -> str:
    """Drop case, spacing and the mark in `A-17`, which never tell two identifiers apart."""
    key = _SPACING.sub("", unicodedata.normalize("NFKC", value).casefold())
    if key.isalnum() or "@" in key:
        return key
    return _BETWEEN_KINDS.sub("", _DASHES.sub("-", key))


def _loose(key: str) -> str:
    """Also drop what people and scanners get wrong: punctuation, leading zeros, O for 0."""
    return _LEADING_ZEROS.sub("", _NOT_ALPHANUMERIC.sub("", key).translate(_MISREAD))


def _is_regrouped(first: str, second: str) -> bool:
    """Tell whether one is the other with its digits in groups, as a long tax number may be."""
    bare, grouped = sorted((first, second), key=len)
    is_long = len(bare) >= _SHORTEST_GROUPED and "@" not in bare
    return is_long and _BETWEEN_DIGITS.sub("", grouped) == bare
