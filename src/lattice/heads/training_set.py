"""A lesson as rows to learn from: its examples, and its labels' names and descriptions."""

from collections.abc import Iterable

from lattice.contracts.heads import TrainingSet
from lattice.heads.ridge import Row
from lattice.heads.text_features import spelled_out

RANKED = 10
"""How many of the likeliest labels or options a guess lists."""


def names_of(lesson: TrainingSet) -> list[str]:
    """The labels, with `otherwise` last."""
    names = [each.name for each in lesson.labels if each.name != lesson.otherwise]
    return names if lesson.otherwise is None else [*names, lesson.otherwise]


def count_fitting(lesson: TrainingSet) -> int:
    """How many labels there are besides `otherwise`."""
    return sum(each.name != lesson.otherwise for each in lesson.labels)


def rows_of(lesson: TrainingSet) -> list[Row]:
    numbers = {name: number for number, name in enumerate(names_of(lesson))}
    rows = []
    for place, (text, answer, by_model) in enumerate(lesson.examples):
        names = answer if isinstance(answer, list) else [answer]
        labels = tuple(sorted({numbers[str(name)] for name in names}))
        rows.append(Row(text, labels, place, by_model))
    rows = distinct(rows)
    for label in lesson.labels:
        # The word "other" is not itself an example of what fits nowhere.
        name = "" if label.name == lesson.otherwise else spelled_out(label.name)
        rows += [Row(text, (numbers[label.name],)) for text in (name, label.description) if text]
    return rows


def distinct(rows: Iterable[Row]) -> list[Row]:
    """A copy of an example would vouch for it when it is left out. A person's copy is kept."""
    kept: dict[object, Row] = {}
    for row in sorted(rows, key=lambda row: row.by_model):
        kept.setdefault((" ".join(row.text.casefold().split()), row.labels), row)
    return list(kept.values())
