"""Describes groups of similar rows, to suggest which labels exist and which are missing."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE
from lattice.lir.values import as_text

if TYPE_CHECKING:
    from lattice.tuning.teach.text_pool import Group, PoolFit, TextPool

_WORDS = 3
_ROWS_JUDGED = 8
_FAMILIAR = 0.4
"""Below this cosine, a text is on another topic than any label or example."""


@dataclass(frozen=True)
class RowGroup:
    """Rows that are alike."""

    rows: int
    typical: list[str]
    words: list[str]
    """The words that set this group apart from the others."""
    label: str | None
    """The label that the head is sure of for its typical rows. Null if one may be missing."""


def described(pool: "TextPool", groups: "Sequence[Group]", fit: "PoolFit | None") -> list[RowGroup]:
    from lattice.heads.text_features import words_of

    counts = [
        Counter(word for row in each.rows for word in dict.fromkeys(words_of(pool.texts[row])))
        for each in groups
    ]
    overall = sum(counts, Counter[str]())
    return [
        RowGroup(
            len(group.rows),
            group.typical,
            _telling_words(count, overall, len(group.rows) / len(pool.rows)),
            _likely_label(group, fit) if fit else None,
        )
        for group, count in zip(groups, counts, strict=True)
    ]


def _telling_words(count: Counter[str], overall: Counter[str], share: float) -> list[str]:
    def weight(word: str) -> float:
        return count[word] * math.log(count[word] / overall[word] / share) ** 3

    words = (each for each in count if len(each) > 2 or not each.isascii())
    return sorted(words, key=weight, reverse=True)[:_WORDS]


def _likely_label(group: "Group", fit: "PoolFit") -> str | None:
    guesses = fit.predict(group.rows[:_ROWS_JUDGED])
    [(label, votes)] = Counter(as_text(each.answer) for each in guesses).most_common(1)
    is_familiar = fmean(each.familiarity for each in guesses) >= _FAMILIAR
    is_sure = fmean(each.confidence for each in guesses) >= DEFAULT_MIN_CONFIDENCE
    return label if is_familiar and is_sure and 2 * votes >= len(guesses) else None
