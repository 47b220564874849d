"""Finds the rows of a file that a test picks out, and removes them."""

from collections.abc import Callable, Iterator, Set
from pathlib import Path

from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.tables.atomic_file import AtomicFile
from lattice.tables.example_edits import edited_examples
from lattice.tables.examples import wanted_names
from lattice.tables.formats import open_source

_PARTS: dict[str, Schema] = {"input": {}, "expected": {}}


def matching_rows(path: Path, test: Callable[[Json], str | None]) -> Iterator[tuple[int, str]]:
    """Yield the place, from 0, of each row or document that passes, with what the test said."""
    if path.stat().st_size:
        records = open_source(path, wanted_names(_PARTS), None, None)[0].records()
        for place, record in enumerate(records):
            if found := test([record.content, record.error]):
                yield place, found


def remove_rows(path: Path, places: Set[int]) -> None:
    """Rewrite a CSV, TSV or JSON file in one step, with its other rows as they were."""
    with AtomicFile(path) as draft:
        draft.write(edited_examples(path, _PARTS, places, []))
        draft.publish()
