"""Decides from a node's examples whether a probe is worth its time, and which examples it reads.

The embedding head answers in milliseconds, and a probe in about a second. So a probe is tried only
where the embedding head does badly, and is kept only where it does better.
"""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lattice.contracts.heads import TrainingSet
from lattice.heads.arrays import Array
from lattice.heads.constants import JUDGEMENT_ERROR, PROBE_GAIN, TOPIC_ERROR
from lattice.heads.ridge import TrainingRow

_FEWEST_EXAMPLES, _FEWEST_A_LABEL = 12, 3
"""With fewer, even topics are often wrong when they are left out."""
_READ_OF_EACH_LABEL = 5
_MOST_CHARACTERS = 24_000
"""About 6,000 tokens, which the default model reads in three minutes on two cores."""
_CHARACTERS_AROUND_TEXT = 40
_MOST_EXAMPLES = 200
_OPENING, _ENDING = 900, 300


def is_worth_trying(training_set: TrainingSet, chances: Array, truths: Array) -> bool:
    """Tell whether the embedding head's leave-one-out chances show that it needs help.

    Labels that are degrees or opposites get a probe unless the head is shown to be right. Any
    others get one only if it is shown to be little better than a guess. A plain count of errors
    would not do: `teach` chooses hard rows that are unlike each other, so many of them are wrong
    when left out, even where the labels are topics.
    """
    count, errors = len(truths), int((chances.argmax(axis=1) != truths).sum())
    if training_set.turns_on_judgement:
        return count > 0 and (errors + 2) / (count + 4) > JUDGEMENT_ERROR
    if count < max(_FEWEST_EXAMPLES, _FEWEST_A_LABEL * chances.shape[1]):
        return False
    error, guessing = errors / count, 1 - 1 / chances.shape[1]
    return bool(error - np.sqrt(error * (1 - error) / count) > TOPIC_ERROR * guessing)


def is_better(probed: Array, embedded: Array, truths: Array) -> bool:
    """Compare the two heads' leave-one-out chances by their Brier scores."""
    targets = np.eye(probed.shape[1])[truths]
    return bool(((probed - targets) ** 2).sum() < PROBE_GAIN * ((embedded - targets) ** 2).sum())


def sample_of(rows: Sequence[TrainingRow]) -> list[int]:
    """Pick a few rows of each label, and then others in proportion, up to a limit on their length.

    They are taken in the order of their hashes, so a file that grows keeps most of its sample.
    """

    def rank(at: int) -> tuple[bool, int]:
        return rows[at].by_model, zlib.crc32(rows[at].text.encode(errors="surrogatepass"))

    seen: Counter[tuple[int, ...]] = Counter()
    first: list[int] = []
    others: list[int] = []
    for at in sorted(range(len(rows)), key=rank):
        seen[rows[at].labels] += 1
        (first if seen[rows[at].labels] <= _READ_OF_EACH_LABEL else others).append(at)
    order = (first + others)[:_MOST_EXAMPLES]
    sizes = np.cumsum([len(shortened(rows[at].text)) + _CHARACTERS_AROUND_TEXT for at in order])
    return order[: max(len(first), int((sizes <= _MOST_CHARACTERS).sum()))]


def shortened(text: str) -> str:
    """Keep the opening and the ending of a long text. The embedding head still reads it all."""
    if len(text) <= _OPENING + _ENDING:
        return text
    return f"{text[:_OPENING]} ... {text[-_ENDING:]}"
