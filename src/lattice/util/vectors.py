"""Validates vectors from users and embedders, and normalises them."""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from lattice.lir.errors import UsageError

Vectors: TypeAlias = NDArray[np.float32]


def direction(given: object, size: int | None = None) -> Vectors:
    """Return the vector scaled to length 1, or zeros."""
    try:
        vector = np.asarray(given)
    except ValueError:
        vector = np.asarray(None)
    if vector.ndim == 2 and len(vector) == 1:  # What an encoder gives for a batch of one.
        vector = vector[0]
    if vector.dtype.kind not in "fiub" or vector.ndim != 1 or not len(vector):
        what = (
            f"an array of shape {vector.shape}" if vector.ndim > 1 else f"a {type(given).__name__}"
        )
        raise _refused(f"an embedding is one row of numbers, not {what}", "pass one task's vector")
    if size is not None and len(vector) != size:
        problem = f"the embedding has {len(vector)} dimensions, but {size} are expected"
        raise _refused(problem, "use one embedder throughout, and give its size as embedding_dim")
    wide = vector.astype(np.float64)
    if not math.isfinite(square := wide.dot(wide)):
        raise _refused("the embedding holds NaN or infinity", "check what produced it")
    scaled: Vectors = (wide * (square and square**-0.5)).astype(np.float32)
    return scaled


def _refused(problem: str, fix: str) -> UsageError:
    return UsageError(problem, fix=fix, code="bad_embedding")
