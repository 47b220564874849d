"""Confidence for a model that gives none: how far two answers to one question agree."""

from collections.abc import Iterator

from lattice.lir.values import Json, Path, canonical


def agreement(first: Json, second: Json) -> float:
    """The share of the values in either answer that both give. Absence is no evidence."""
    ours, theirs = dict(_leaves(first, ())), dict(_leaves(second, ()))
    paths = ours.keys() | theirs.keys()
    return sum(ours.get(path) == theirs.get(path) for path in paths) / len(paths) if paths else 1.0


def overlap(first: list[str], second: list[str]) -> float:
    """The same for labels or words, whose order does not matter."""
    either = {*first, *second}
    return len({*first} & {*second}) / len(either) if either else 1.0


def _leaves(value: Json, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, step))
    elif value is not None:
        yield path, canonical(value)
