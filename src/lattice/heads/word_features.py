"""A word's features for the tagger: the embedder's states, and cues from spelling and layout."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np
import regex
from scipy import sparse

from lattice.heads.arrays import Array, Floats, unit
from lattice.heads.constants import STATE_WEIGHT
from lattice.heads.encoder import Encoder, Tokens
from lattice.heads.text_features import UNSPACED, hashed

# A span begins and ends with one of these: a run of letters, a number, or any other character.
_WORD = regex.compile(
    rf"(?=[{UNSPACED}])\X|(?:(?![{UNSPACED}])\p{{L}}\p{{M}}*)+|\d+(?:[.,]\d+)*|(?=\S)\X"
)
_REPEATS = re.compile(r"(.)\1+")


class Words(NamedTuple):
    """A text's words, with their dense features and cues."""

    spans: Array
    dense: Floats
    cues: sparse.csr_array


def spans_of_words(text: str) -> Array:
    return np.array([each.span() for each in _WORD.finditer(text)], int).reshape(-1, 2)


def read_words(texts: Sequence[str], encoder: Encoder) -> Iterator[Words]:
    for text, tokens in zip(texts, encoder.tokens(texts), strict=True):
        spans = spans_of_words(text)
        yield Words(spans, _states(spans, tokens), hashed(_cues(text, spans.tolist())))


def _states(spans: Array, tokens: Tokens) -> Floats:
    """Return the mean state of the tokens that each word touches."""
    first = np.searchsorted(tokens.offsets[:, 1], spans[:, 0], side="right")
    last = np.searchsorted(tokens.offsets[:, 0], spans[:, 1], side="left")
    width = tokens.states.shape[1]
    sums = np.zeros((len(tokens.states) + 1, width), np.float32)
    np.cumsum(tokens.states, axis=0, dtype=np.float32, out=sums[1:])
    layers = (sums[np.maximum(first, last)] - sums[first]).reshape(len(spans), 2, width // 2)
    return unit(layers).reshape(len(spans), width) * np.float32(STATE_WEIGHT)


def _cues(text: str, spans: list[list[int]]) -> Iterator[list[str]]:
    written = [text[start:end] for start, end in spans]
    ends = [0, *(end for _, end in spans)]
    gaps = [_gap(text[end:start]) for end, (start, _) in zip(ends, spans, strict=False)] + ["\n"]
    words = [_plain(each) for each in written] + ["", ""]
    shapes = [_shape(each) for each in written] + ["", ""]
    for at, layout in enumerate(_layout(words, shapes, gaps)):
        word, shape, lower = words[at], shapes[at], written[at].casefold()
        yield [
            "bias",
            f"word {lower}",
            f"start {word[:3]}",
            f"end {word[-3:]}",
            f"form {shape} {min(len(word), 8)}",
            f"gaps {gaps[at]}{shape}{gaps[at + 1]}",
            f"shapes before {shapes[at - 1]}{gaps[at]}{shape}",
            f"shapes after {shape}{gaps[at + 1]}{shapes[at + 1]}",
            f"pair before {words[at - 1]} {word}",
            f"pair after {word} {words[at + 1]}",
            *(f"{step} {words[at + step]}" for step in (-2, -1, 1, 2)),
            *layout,
        ]


def _layout(words: list[str], shapes: list[str], gaps: list[str]) -> Iterator[list[str]]:
    """Yield each word's layout cues: its line's caption, its column and the line above."""
    count = len(gaps) - 1
    numbers = np.cumsum([gap == "\n" for gap in gaps[:count]]).tolist()
    lines = [list(line) for _, line in groupby(range(count), numbers.__getitem__)]
    if len(lines) < 2:
        yield from ([] for _ in range(count))
        return
    above = ""
    for number, line in enumerate(lines):
        columns = np.cumsum([gaps[at] != "" for at in line]).tolist()
        opening, caption = words[line[0]], ["", ""]
        for at, column in zip(line, columns, strict=True):
            shape = shapes[at]
            yield [
                f"line {min(number, 6)}",
                f"opens {opening}",
                f"opens {opening} {shape}",
                f"above {above} {min(column - columns[0], 3)}",
                f"caption {caption[-1]} {shape}",
                f"captions {caption[-2]} {caption[-1]}",
                f"column {min(column - columns[0], 6)} {shape}",
                f"from the right {min(columns[-1] - column, 6)} {shape}",
            ]
            if words[at].isalpha():
                caption = [caption[-1], words[at]]
        above = opening


def _gap(between: str) -> str:
    if "\n" in between or "\r" in between:
        return "\n"
    return between if between in ("", " ") else "\t"


@lru_cache(maxsize=1 << 14)
def _plain(word: str) -> str:
    return re.sub(r"\d", "0", word.casefold())


@lru_cache(maxsize=1 << 14)
def _shape(word: str) -> str:
    kinds = (
        "0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in word
    )
    return _REPEATS.sub(r"\1", "".join(kinds))
