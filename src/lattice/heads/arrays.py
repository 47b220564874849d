"""Array types, and the small numerical steps that the heads share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Array = NDArray[Any]
Arrays = dict[str, Array]
"""All that a fitted head knows, by name. This is what the cache stores."""

_GRID = 2.0**11
_PLACES = 5


def unit(rows: Array) -> Array:
    lengths: Array = np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / np.maximum(lengths, 1e-12)


# SciPy has these three, but takes as long to import them as a cached head takes to load.
def expit(odds: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def logit(chances: Array) -> Array:
    return np.asarray(np.log(chances / (1 - chances)))


def softmax(scores: Array) -> Array:
    """Turn the scores along the last axis into chances."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def snapped(rows: Array) -> Floats:
    """Round unit vectors to a grid so coarse that their dot products are exact in float32.

    The order of a sum then cannot matter, so a row's result does not depend on its batch.
    """
    return (np.round(rows * _GRID) / _GRID).astype(np.float32)


def rounded(values: Array) -> Any:
    """Make plain numbers for the journal, without the last bits, which vary with the batch."""
    return np.round(values.astype(np.float64), _PLACES).tolist()
