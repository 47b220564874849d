"""A training set as rows to learn from: its examples, and its labels' names and descriptions."""

from collections.abc import Iterable

from lattice.contracts.heads import TrainingSet
from lattice.heads.ridge import TrainingRow
from lattice.heads.text_features import spelled_out
from lattice.text.sampling import text_key

RANKED = 10
"""How many of the likeliest labels or options a guess lists."""


def names_of(training_set: TrainingSet) -> list[str]:
    """List the labels, with `otherwise` last."""
    names = [each.name for each in training_set.labels if each.name != training_set.otherwise]
    return names if training_set.otherwise is None else [*names, training_set.otherwise]


def count_in_scope(training_set: TrainingSet) -> int:
    """Count the labels besides `otherwise`."""
    return sum(each.name != training_set.otherwise for each in training_set.labels)


def rows_of(training_set: TrainingSet) -> list[TrainingRow]:
    numbers = {name: number for number, name in enumerate(names_of(training_set))}
    rows = []
    for place, (text, answer, by_model) in enumerate(training_set.examples):
        names = answer if isinstance(answer, list) else [answer]
        labels = tuple(sorted({numbers[str(name)] for name in names}))
        rows.append(TrainingRow(text, labels, place, by_model))
    rows = distinct(rows)
    for label in training_set.labels:
        # The word "other" is not itself an example of what fits nowhere.
        name = "" if label.name == training_set.otherwise else spelled_out(label.name)
        rows += [
            TrainingRow(text, (numbers[label.name],)) for text in (name, label.description) if text
        ]
    return rows


def distinct(rows: Iterable[TrainingRow]) -> list[TrainingRow]:
    """Drop duplicates, which would inflate leave-one-out scores. A person's copy is kept."""
    kept: dict[object, TrainingRow] = {}
    for row in sorted(rows, key=lambda row: row.by_model):
        kept.setdefault((text_key(row.text), row.labels), row)
    return list(kept.values())
