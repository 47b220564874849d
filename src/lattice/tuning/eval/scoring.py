"""Scores trials. A row that is unsure or failed stays in every total."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lattice.lir.errors import needing_extra
from lattice.lir.program import Program
from lattice.lir.values import Json, as_text
from lattice.tuning.fields import Field, Leaf, leaves_of, name_of, pairs_in
from lattice.tuning.trials import RUNGS, Trial

NO_LABEL = "(none)"

_Z = 1.959964
_RESAMPLES = 1000


class Share(NamedTuple):
    """An estimate, with its 95% interval."""

    value: float
    low: float
    high: float


def wilson(count: int, total: int) -> Share | None:
    if not total:
        return None
    share, spread = count / total, _Z * _Z / total
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread * spread / 4) / (1 + spread)
    return Share(share, max(0.0, middle - half), min(1.0, middle + half))


class F1Counts(NamedTuple):
    """The counts behind F1, which are of values that are not null."""

    found: int = 0
    spurious: int = 0
    missed: int = 0

    def plus(self, other: "F1Counts") -> "F1Counts":
        return F1Counts(*map(sum, zip(self, other, strict=True)))


@dataclass
class Tally:
    """Counts right and wrong rows, for the whole output or for one field, label or rung."""

    rows: int = 0
    right: int = 0
    by_row: Counter[F1Counts] = field(default_factory=Counter)

    def add(self, is_right: bool, counts: F1Counts) -> None:
        self.rows += 1
        self.right += is_right
        self.by_row[counts] += 1

    @property
    def accuracy(self) -> Share | None:
        return wilson(self.right, self.rows)

    @property
    def counts(self) -> F1Counts:
        return F1Counts(*(sum(each[at] * n for each, n in self.by_row.items()) for at in range(3)))

    @property
    def precision(self) -> Share | None:
        return wilson(self.counts.found, self.counts.found + self.counts.spurious)

    @property
    def recall(self) -> Share | None:
        return wilson(self.counts.found, self.counts.found + self.counts.missed)

    @property
    def f1(self) -> Share | None:
        """Return F1, with an interval from resampling whole rows, whose values err together.

        Resampling gives no width where all rows are alike, so the interval is never narrower than
        Wilson's.
        """
        found, spurious, missed = self.counts
        if (overlap := wilson(found, found + spurious + missed)) is None:
            return None
        with needing_extra("vectors", "scoring extracted fields"):
            import numpy as np

        value, low, high = (2 * each / (1 + each) for each in overlap)
        kinds, times = map(np.array, zip(*sorted(self.by_row.items()), strict=True))
        drawn = np.random.default_rng(0).multinomial(self.rows, times / self.rows, _RESAMPLES)
        totals = drawn @ kinds
        totals = totals[totals.any(axis=1)]
        ends = np.quantile(2 * totals[:, 0] / (totals.sum(axis=1) + totals[:, 0]), [0.025, 0.975])
        return Share(value, min(low, float(ends[0])), max(high, float(ends[1])))


@dataclass
class FieldScore(Tally):
    """One field's tally, with a tally for each label and the confusions between labels."""

    labels: defaultdict[str, Tally] = field(default_factory=lambda: defaultdict(Tally))
    """Each counts the rows in which its label was expected or given."""
    confusions: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Expected and given, in rows that were answered."""


@dataclass
class Score:
    """All the tallies of an evaluation: overall, by field and by rung."""

    all: Tally = field(default_factory=Tally)
    answered: Tally = field(default_factory=Tally)
    endings: Counter[str] = field(default_factory=Counter)
    fields: dict[str, FieldScore] = field(default_factory=dict)
    rungs: dict[str, Tally] = field(default_factory=dict)
    """Answered rows, by the highest rung that they needed."""
    is_one_label: bool = True
    """Accuracy says all then, and F1 nothing more."""


def score(trials: Sequence[Trial], program: Program) -> Score:
    leaves, total = leaves_of(program.graph.output_schema), Score()
    fields: defaultdict[Field, FieldScore] = defaultdict(FieldScore)
    rungs: defaultdict[str | None, Tally] = defaultdict(Tally)
    for trial in trials:
        counts = F1Counts()
        for each in trial.case.expected.keys() - trial.unknown:
            counts = counts.plus(_add_field(fields[each], leaves[each], trial, each))
        total.all.add(trial.is_right, counts)
        total.endings[trial.ending] += 1
        if trial.ending == "answered":
            total.answered.add(trial.is_right, counts)
            rungs[trial.rung].add(trial.is_right, counts)
    total.fields = {name_of(each): fields[each] for each in leaves if each in fields}
    total.rungs = {name or "no model": rungs[name] for name in (None, *RUNGS) if name in rungs}
    total.is_one_label = len(fields) == 1 and not any(leaves[each].is_list for each in fields)
    return total


def _add_field(tally: FieldScore, leaf: Leaf, trial: Trial, field: Field) -> F1Counts:
    expected, given = trial.case.expected[field], trial.answers.get(field)
    wanted, got = pairs_in(expected), pairs_in(given)
    counts = F1Counts((wanted & got).total(), (got - wanted).total(), (wanted - got).total())
    tally.add(field not in trial.wrong, counts)
    if leaf.is_label:
        due = _labels(expected, leaf)
        said = _labels(given, leaf) if given is not None or trial.ending == "answered" else set()
        for label in due | said:
            marks = (label in due & said, label in said - due, label in due - said)
            tally.labels[label].add(marks[0], F1Counts(*map(int, marks)))
        tally.confusions.update((one, other) for one in due - said for other in said - due)
    return counts


def _labels(value: Json, leaf: Leaf) -> set[str]:
    if leaf.is_list:
        return set(map(as_text, value or ()))
    return {NO_LABEL if value is None else as_text(value)}
