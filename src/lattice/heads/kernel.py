"""The kernel that says how alike two texts are, from their two vectors and their words."""

import numpy as np
from scipy import sparse

from lattice.heads.arrays import Floats
from lattice.heads.constants import MIDDLE_LAYER_WEIGHT, WORDS_WEIGHT
from lattice.heads.text_features import BUCKETS


def kernel_of(
    vectors: Floats, others: Floats, split: int, word_cosines: sparse.csr_array | None = None
) -> tuple[Floats, Floats]:
    """Return the kernel, and the embeddings' cosine, between each vector and each of `others`."""
    cosines = vectors[:, :split] @ others[:, :split].T
    middle = vectors[:, split:] @ others[:, split:].T
    kernel = np.exp(2 * (cosines - 1))
    kernel += MIDDLE_LAYER_WEIGHT * np.exp(middle - 1)
    if word_cosines is not None:
        kernel += WORDS_WEIGHT * word_cosines.toarray()
    return kernel, cosines


def rarity_of(found: sparse.csr_array) -> Floats:
    """Return each term's inverse document frequency."""
    counts = np.bincount(found.indices, minlength=BUCKETS)
    rarity: Floats = (1 + np.log((1 + found.shape[0]) / (1 + counts))).astype(np.float32)
    return rarity


def weighed(found: sparse.csr_array, rarity: Floats) -> sparse.csr_array:
    """Weigh the terms by TF-IDF, as unit rows."""
    found = found.copy()
    found.data = rarity[found.indices]
    lengths = np.sqrt(found.power(2).sum(axis=1))
    found.data /= np.repeat(lengths, np.diff(found.indptr))
    return found
