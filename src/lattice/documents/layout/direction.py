"""Puts Arabic and Hebrew, which are placed from right to left, in the order of reading."""

import re
import unicodedata
from dataclasses import replace
from itertools import groupby

from lattice.documents.layout.pieces import Piece

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_LEFT_TO_RIGHT_RUN = re.compile(r"[\dA-Za-z](?:[\dA-Za-z.,:/\u066b\u066c-]*[\dA-Za-z])?")


def in_logical_order(words: list[Piece]) -> list[Piece]:
    """Reorder a cell's words, which are given as they stand from left to right."""
    ordered: list[Piece] = []
    for is_turned, run in groupby(words[::-1], lambda word: bool(RIGHT_TO_LEFT.search(word.text))):
        alike = list(run)
        ordered += map(_turned, alike) if is_turned else reversed(alike)
    return ordered


def _turned(word: Piece) -> Piece:
    text = _LEFT_TO_RIGHT_RUN.sub(lambda run: run[0][::-1], word.text[::-1])
    # Arabic is often stored as the shapes that its letters take in a word.
    return replace(word, text=unicodedata.normalize("NFKC", text))
