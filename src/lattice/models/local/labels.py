"""Scores every label of a classification, where the decoder would find only the likeliest."""

import json
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lattice.models.local.token_writer import TokenWriter

_LEAST_CHANCE = 1e-5
"""llama.cpp reports only the likeliest tokens, so smaller chances are noise."""


def reply_with(label: str) -> str:
    return json.dumps({"label": label}, ensure_ascii=False)


async def label_logs(writer: TokenWriter, labels: Sequence[str]) -> NDArray[np.float64]:
    """Return the log probability of each label, among these labels."""
    replies = [reply_with(each).encode() for each in labels]
    chances = await writer.chances(replies)
    return np.array([math.log(chances[each] + _LEAST_CHANCE) for each in replies])
