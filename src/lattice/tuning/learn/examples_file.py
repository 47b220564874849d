"""Puts new examples into one examples file, so that it has one answer for each input."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from filelock import FileLock

from lattice.compiler.lowering.example_parts import InputFinder, answer_within, names_of_answer
from lattice.compiler.lowering.examples import input_key, meaning
from lattice.lir.advice import by_command
from lattice.lir.errors import FileError
from lattice.lir.nodes import AnyLlmNode, Choose
from lattice.lir.schema import Schema
from lattice.lir.values import Json, as_text, preview
from lattice.tables import MODEL, PERSON, AtomicFile, ExampleRow, edited_examples, example_rows
from lattice.tuning.fields import key_of
from lattice.tuning.learn.new_examples import NewExample
from lattice.util.cache import cache_folder, cache_key
from lattice.util.permissions import private_folder

OVERRULED = "overruled"
"""The code of a refusal because the file has a person's other answer for the same input."""

Refusal: TypeAlias = tuple[NewExample, FileError]
Vet: TypeAlias = Callable[[Path, Sequence[NewExample]], Iterator[Refusal]]
"""Gives the new examples that `check` would refuse in that file."""


@dataclass
class AddedCounts:
    """The counts of what was added to an examples file, and what was refused."""

    added: Counter[str] = field(default_factory=Counter)
    """By source."""
    replaced: int = 0
    """Of those added, how many took the place of an older example."""
    known: int = 0
    total: int = 0
    refused: list[Refusal] = field(default_factory=list)


def add_examples(
    path: Path,
    node: AnyLlmNode,
    parts: dict[str, Schema],
    new_examples: Sequence[NewExample],
    vet: Vet,
    *,
    dry_run: bool = False,
) -> AddedCounts:
    """Add examples to a file. Other processes that are adding to it take turns, and lose none."""
    with ExitStack() as held:
        with suppress(OSError):  # Without a lock, `ExamplesFile` still notices another's change.
            private_folder(locks := cache_folder() / "locks")
            held.enter_context(FileLock(locks / f"{cache_key(str(path.resolve()))}.lock"))
        return ExamplesFile(path, node, parts).teach(new_examples, vet, dry_run=dry_run)


class ExamplesFile:
    """One examples file, and the rules for adding to it."""

    def __init__(self, path: Path, node: AnyLlmNode, parts: dict[str, Schema]) -> None:
        self._path = path
        self._node = node
        self._parts = parts
        self._stamp = _stamp_of(path)
        self._rows = [each for each in self._read(path) if isinstance(each, ExampleRow)]
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        input_within = InputFinder(node.input.term)
        for place, row in enumerate(self._rows):
            self._places[_key(input_within(row.input))].append(place)

    def teach(self, new_examples: Sequence[NewExample], vet: Vet, *, dry_run: bool) -> AddedCounts:
        taught = AddedCounts()
        new = [each for each in _latest_answers(new_examples, taught) if self._is_new(each, taught)]
        new = _without(new, list(vet(self._path, new)), taught)
        if new:
            with AtomicFile(self._path) as draft:
                while new and (garbled := list(self._write(draft, new))):
                    new = _without(new, garbled, taught)
                if _stamp_of(self._path) != self._stamp:
                    problem = "it was changed while it was being added to, so it is left as it is"
                    raise FileError(
                        problem,
                        where=str(self._path),
                        fix=by_command("run `lattice learn` again", "try again"),
                    )
                if new and not dry_run:
                    draft.publish()
        taught.added.update(each.source for each in new)
        taught.replaced = sum(_key(each.input) in self._places for each in new)
        taught.total = len(self._rows) - len(self._outdated_by(new)) + len(new)
        return taught

    def _is_new(self, new_example: NewExample, taught: AddedCounts) -> bool:
        """Say whether an answer should be added.

        The journal keeps old answers, so it may never undo what a person has put in the file.
        """
        rows = [self._rows[each] for each in self._places.get(_key(new_example.input), ())]
        people = [each for each in rows if each.source != MODEL]
        if not rows or (new_example.source == PERSON and not people):
            return True
        if new_example.source == MODEL or self._is_same(people[-1].expected, new_example.expected):
            taught.known += 1
            return False
        if new_example.is_from_file and all(each.source == PERSON for each in people):
            return True
        problem = (
            f"{self._path.name}:{people[-1].line} has {preview(people[-1].expected)} for this"
            f" input, not {preview(new_example.expected)}, and stays"
        )
        taught.refused.append(
            (new_example, FileError(problem, fix="if that line is wrong, edit it", code=OVERRULED))
        )
        return False

    def _outdated_by(self, new_examples: Sequence[NewExample]) -> set[int]:
        return {place for each in new_examples for place in self._places.get(_key(each.input), ())}

    def _write(self, draft: AtomicFile, new: Sequence[NewExample]) -> Iterator[Refusal]:
        """Write the examples, and give those that a cell could not hold exactly."""
        removed = self._outdated_by(new)
        rows = [ExampleRow(0, each.input, each.expected, each.source) for each in new]
        draft.write(edited_examples(self._path, self._parts, removed, rows))
        kept = [row[1:] for place, row in enumerate(self._rows) if place not in removed]
        again = list(self._read(draft.path))
        old = [row[1:] for row in again[: len(kept)] if isinstance(row, ExampleRow)]
        fix = "JSON Lines can hold any example: name such a file in `examples`"
        if old != kept or len(again) != len(kept) + len(new):
            problem = "the new examples would change how its other rows are read"
            raise FileError(problem, where=str(self._path), fix=fix)
        for new_example, row in zip(new, again[len(kept) :], strict=True):
            is_intact = isinstance(row, ExampleRow) and (
                _key(row.input) == _key(new_example.input)
                and self._is_same(row.expected, new_example.expected)
            )
            if not is_intact:
                yield new_example, FileError(f"{self._path.name} cannot hold this example", fix=fix)

    def _read(self, path: Path) -> Iterator[ExampleRow | FileError]:
        return example_rows(path, self._parts["input"], self._parts["expected"])

    def _is_same(self, stored: Json, answer: Json) -> bool:
        node = self._node
        id_field = node.id_field if isinstance(node, Choose) else None
        names = names_of_answer(node.id, node.out, id_field)
        stored = answer_within(stored, self._parts["expected"], names)
        if id_field:
            return as_text(stored) == as_text(answer)
        return _meaning(stored) == _meaning(answer)


def _latest_answers(new_examples: Sequence[NewExample], taught: AddedCounts) -> list[NewExample]:
    """Keep, for each input, the last answer that a person gave, or else the last model's."""
    latest: dict[str, NewExample] = {}
    disputed: set[str] = set()
    for new_example in new_examples:
        earlier = latest.get(key := _key(new_example.input))
        if earlier and earlier.is_from_file:
            if _meaning(earlier.expected) != _meaning(new_example.expected):
                disputed.add(key)
                problem = f"{earlier.where} gives another answer to the same input"
                taught.refused.append((new_example, FileError(problem, fix="make the two agree")))
        elif not earlier or earlier.source == MODEL or new_example.source == PERSON:
            latest[key] = new_example
    return [new_example for key, new_example in latest.items() if key not in disputed]


def _without(
    new_examples: list[NewExample], refusals: list[Refusal], taught: AddedCounts
) -> list[NewExample]:
    taught.refused += refusals
    refused = {id(new_example) for new_example, _ in refusals}
    return [each for each in new_examples if id(each) not in refused]


def _key(given: Json) -> str:
    """Return a key for comparing values, which ignores what a trip through a CSV file changes."""
    return input_key(json.loads(key_of(given)))


def _meaning(answer: Json) -> str:
    return meaning(json.loads(key_of(answer)))


def _stamp_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size
