"""Cuts a text into passages, because one telling sentence is faint in a long text's embedding."""

import re
from collections.abc import Sequence

import numpy as np

from lattice.heads.text_features import words_of

CLAUSE_END = re.compile(r"(?<=[.!?;,]\s)|(?<=[\n。！？])|(?=\s(?:and|but|also|plus)\s)")
SENTENCE_END = re.compile(r"(?<=[.!?]\s)|(?<=[\n。！？])")
_FEWEST_WORDS = 3


def passages_of(text: str, boundary: re.Pattern[str], most: int) -> list[str]:
    """Return the text, and then its parts if it has several. Past `most`, parts are grouped."""
    parts, open_part, size = [], "", 0
    for piece in boundary.split(text):
        open_part += piece
        size += len(words_of(piece))
        if size >= _FEWEST_WORDS:
            parts.append(open_part)
            open_part, size = "", 0
    if len(parts) < 2:
        return [text]
    parts[-1] += open_part
    step = -(-len(parts) // most)
    return [text, *("".join(parts[at : at + step]).strip() for at in range(0, len(parts), step))]


def starts_of(passages: Sequence[Sequence[str]]) -> list[int]:
    """Return where each text's passages begin, once all are in one list."""
    return [int(each) for each in np.cumsum([0, *map(len, passages[:-1])])]
