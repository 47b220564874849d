"""Kernel ridge regression from texts to a score for each label, near 1 if it applies.

An exact fit takes cubic time. So a large training set is divided into cells of similar texts, each
fitted with the texts around it too, and a query is scored by the cell whose centre is nearest. The
kernel is local, so little is lost, and time and memory grow with the number of cells.

The score that an example would have had if it had been left out comes in closed form. The heads
calibrate their confidence on those scores, and need no rows held back.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from lattice.heads.arrays import Array, Arrays, Floats, snapped
from lattice.heads.background_texts import BACKGROUND
from lattice.heads.clustering import centres_of
from lattice.heads.constants import MODEL_NOISE, NOISE
from lattice.heads.kernel import kernel_of, rarity_of, weighed
from lattice.heads.text_features import TextFeatures, present, terms

CELL_SIZE = 5000
_CORE_SIZE = 1500
"""Texts for each centre. A cell is larger, so cells overlap."""
_CELLS_IN_MEMORY = 12  # Each takes about 20 MB.
_MOST_LEFT_OUT = 3000
_BLOCK = 256
_NEAREST = 10


class TrainingRow(NamedTuple):
    """One text to fit on, with its labels."""

    text: str
    labels: tuple[int, ...]
    place: int = -1
    """In the training set's examples. A label's name or description has none."""
    by_model: bool = False


class RidgeScores(NamedTuple):
    """What the regression says of some texts, with a row a text and a column a label."""

    scores: Array
    closeness: Array
    """The cosine to the label's nearest row, and at least 0."""
    named: Array
    """The cosine to the label's name or description, whichever is nearer, and at least 0."""
    nearest: Array
    """The place of the label's nearest example, or -1."""
    neighbours: Array
    """The places of the nearest examples, whatever their labels, filled up with -1."""
    familiarity: Array

    @classmethod
    def blank(cls, texts: int, labels: int) -> "RidgeScores":
        scores, closeness, named = np.zeros((3, texts, labels))
        nearest, neighbours = np.full((texts, labels), -1), np.full((texts, _NEAREST), -1)
        return cls(scores, closeness, named, nearest, neighbours, np.zeros(texts))

    def only(self, texts: Array) -> "RidgeScores":
        return RidgeScores(*(each[texts] for each in self))

    def examples_for(self, text: int, labels: Sequence[int]) -> list[int]:
        """List the nearest example of each of these labels, and then other near ones."""
        places = [*self.nearest[text, labels].tolist(), *self.neighbours[text].tolist()]
        return [each for each in dict.fromkeys(places) if each >= 0][: max(_NEAREST, len(labels))]


class Ridge:
    """A fitted regression. `arrays` holds all of its state."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._vectors = arrays["vectors"] = arrays["vectors"].astype(np.float16, copy=False)
        self._split, self.labels = arrays["sizes"].tolist()
        found = present(arrays["terms"], arrays["term_starts"])
        self._rarity = rarity_of(found)
        self._terms = weighed(found, self._rarity)
        pairs = arrays["pairs"]
        self._targets = sparse.csr_array(
            (np.ones(len(pairs), np.float32), pairs.T), shape=(len(self._vectors), self.labels)
        )
        self._name_pairs = pairs[arrays["places"][pairs[:, 0]] < 0]
        self._cells: dict[int, _Cell] = {}

    @classmethod
    def fit(
        cls, rows: Sequence[TrainingRow], labels: int, text_features: TextFeatures, topic: object
    ) -> tuple["Ridge", list[TrainingRow], RidgeScores]:
        """Fit the rows. Also return a sample of the examples, with leave-one-out evidence."""
        texts = [row.text for row in rows]
        vectors, found = text_features.cached_vectors(texts, topic), terms(texts)
        pairs = [(at, label) for at, row in enumerate(rows) for label in row.labels]
        split = text_features.encoder.dimensions
        centres = _centres(vectors[:, :split])
        affinity = vectors[:, :split] @ centres.T
        ridge = cls(
            {
                "sizes": np.array([split, labels]),
                "vectors": vectors,
                "terms": found.indices,
                "term_starts": found.indptr,
                "pairs": np.array(pairs, np.int32).reshape(-1, 2),
                "places": np.array([row.place for row in rows], np.int32),
                "centres": centres,
            }
        )
        del vectors
        noise = noise_of(rows)
        examples = np.flatnonzero(ridge.arrays["places"] >= 0)
        sample = np.sort(np.random.default_rng(0).permutation(examples)[:_MOST_LEFT_OUT])
        evidence = RidgeScores.blank(len(sample), labels)
        homes, best = affinity.argmax(axis=1), affinity.max(axis=1)
        is_used = np.zeros(len(sample), bool)
        for number in range(len(centres) if rows else 0):
            text_features.encoder.raise_if_stopped()
            members = np.sort(np.argsort(best - affinity[:, number], kind="stable")[:CELL_SIZE])
            ridge.arrays[f"members_{number}"] = members.astype(np.int32)
            slots = np.flatnonzero((homes[sample] == number) & np.isin(sample, members))
            ridge._fit_cell(number, noise, np.searchsorted(members, sample[slots]), evidence, slots)
            ridge._cells.clear()
            is_used[slots] = True
        kept = np.flatnonzero(is_used)
        ridge._note_names(ridge._vectors[sample].astype(np.float32), evidence)
        return ridge, [rows[at] for at in sample[kept]], evidence.only(kept)

    def score(self, texts: Sequence[str], vectors: Floats) -> RidgeScores:
        evidence = RidgeScores.blank(len(texts), self.labels)
        if not len(self._vectors):
            return evidence
        found = weighed(terms(texts), self._rarity)
        homes = (vectors[:, : self._split] @ self.arrays["centres"].T).argmax(axis=1)
        for number in np.unique(homes).tolist():
            cell, weights = self._cell(number), self.arrays[f"weights_{number}"].astype(float)
            for rows in _blocks(np.flatnonzero(homes == number)):
                kernel, cosines = cell.compare(vectors[rows], found[rows])
                evidence.scores[np.ix_(rows, cell.labels)] = kernel.astype(float) @ weights
                cell.note_nearest(cosines, evidence, rows)
        self._note_names(vectors, evidence)
        return evidence

    def score_background(self, text_features: TextFeatures) -> RidgeScores:
        return self.score(BACKGROUND, text_features.cached_vectors(BACKGROUND, "background"))

    def _note_names(self, vectors: Floats, evidence: RidgeScores) -> None:
        rows, labels = self._name_pairs.T
        names = self._vectors[rows, : self._split].astype(np.float32)
        np.maximum.at(evidence.named.T, labels, names @ vectors[:, : self._split].T)

    def _fit_cell(
        self, number: int, noise: Array, left_out: Array, evidence: RidgeScores, slots: Array
    ) -> None:
        cell, members = self._cell(number), self.arrays[f"members_{number}"]
        gram = np.empty((len(members), len(members)), np.float32)
        for rows in _blocks(np.arange(len(members))):
            gram[rows], cosines = cell.compare(cell.vectors[rows], self._terms[members[rows]])
            own = np.flatnonzero(np.isin(left_out, rows))
            cosines = cosines[left_out[own] - rows[0]]
            cosines[np.arange(len(own)), left_out[own]] = -1
            cell.note_nearest(cosines, evidence, slots[own])
        gram[np.diag_indices_from(gram)] += noise[members]
        factor = scipy.linalg.cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
        targets = self._targets[members][:, cell.labels].toarray()
        weights = scipy.linalg.cho_solve((factor, True), targets, check_finite=False)
        self.arrays[f"weights_{number}"] = weights
        picks = np.zeros((len(members), len(left_out)), np.float32, order="F")
        picks[left_out, np.arange(len(left_out))] = 1
        picks = scipy.linalg.solve_triangular(
            factor, picks, lower=True, overwrite_b=True, check_finite=False
        )
        precision = np.einsum("ij,ij->j", picks, picks)[:, None]
        evidence.scores[np.ix_(slots, cell.labels)] = (
            targets[left_out] - weights[left_out] / precision
        )

    def _cell(self, number: int) -> "_Cell":
        if cell := self._cells.get(number):
            return cell
        members = self.arrays[f"members_{number}"]
        cell = _Cell(
            self._vectors[members].astype(np.float32),
            self._split,
            self._terms[members],
            self._targets[members].tocsc(),
            self.arrays["places"][members],
        )
        if len(self._cells) < _CELLS_IN_MEMORY:
            self._cells[number] = cell
        return cell


class _Cell:
    """One cluster of similar training texts, which is fitted by itself."""

    def __init__(
        self,
        vectors: Floats,
        split: int,
        found: sparse.csr_array,
        targets: sparse.csc_array,
        places: Array,
    ) -> None:
        self.vectors, self._split, self._places = vectors, split, places
        self._terms = found.T.tocsr()
        self.labels = np.flatnonzero(np.diff(targets.indptr))
        self._by_label, self._starts = targets.indices, targets.indptr[self.labels]

    def compare(self, vectors: Floats, found: sparse.csr_array) -> tuple[Floats, Floats]:
        """Return the kernel, and the plain cosine, between each of these texts and each member."""
        return kernel_of(vectors, self.vectors, self._split, found @ self._terms)

    def note_nearest(self, cosines: Floats, evidence: RidgeScores, rows: Array) -> None:
        evidence.familiarity[rows] = cosines.max(axis=1).clip(-1, 1)
        # A cosine in the high bits and a place in the low ones, so that one maximum finds both.
        keys = ((cosines + 2) * 2**20).astype(np.int64) << 32 | (self._places + 1)
        keys[:, self._places < 0] = 0
        count = min(_NEAREST, keys.shape[1])
        near = np.sort(np.partition(keys, -count, axis=1)[:, -count:], axis=1)[:, ::-1]
        evidence.neighbours[rows, :count] = (near & 0xFFFFFFFF) - 1
        if len(self.labels):
            at = np.ix_(rows, self.labels)
            evidence.nearest[at] = (self._best(keys) & 0xFFFFFFFF) - 1
            evidence.closeness[at] = self._best(cosines).clip(0)

    def _best(self, values: Array) -> Array:
        best: Array = np.maximum.reduceat(values[:, self._by_label], self._starts, axis=1)
        return best


def noise_of(rows: Sequence[TrainingRow]) -> Floats:
    """Return each row's regularisation, which is larger the less its labels are trusted."""
    return np.array([MODEL_NOISE if row.by_model else NOISE for row in rows], np.float32)


def _blocks(rows: Array) -> Iterator[Array]:
    return (rows[at : at + _BLOCK] for at in range(0, len(rows), _BLOCK))


def _centres(vectors: Floats) -> Floats:
    """Cluster the vectors by spherical k-means, and return the centres."""
    if len(vectors) <= CELL_SIZE:
        return np.zeros((1, vectors.shape[1]), np.float32)
    return snapped(centres_of(vectors, len(vectors) // _CORE_SIZE))
