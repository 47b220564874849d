"""Converts the arguments of Python callers for the service, and words errors in their terms."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

from lattice.compiler import Workflow
from lattice.lir.advice import spell_options
from lattice.lir.errors import LatticeError, UsageError
from lattice.lir.python_types import to_json
from lattice.lir.values import Json
from lattice.service import Run

FilePath: TypeAlias = str | os.PathLike[str]

_KEYWORDS = {"map": "mapping", "from": "results"}
"""The options whose keyword is not their flag's name."""


class SheetOptions(TypedDict, total=False):
    """How to read a file. These are the fields of `InputFile`."""

    locale: str | None
    encoding: str | None
    sheet: str | None


class TableOptions(SheetOptions, total=False):
    """The options for reading a file whose columns are mapped to fields."""

    mapping: Mapping[str, str]


class BatchOptions(TableOptions, total=False):
    """The options for reading a batch's input file."""

    hidden_rows: Literal["skip", "include"] | None
    mixed_currencies: bool


def id_of(run: Run | str) -> str:
    return run if isinstance(run, str) else run.run_id


def name_of(workflow: Workflow | str | None) -> str | None:
    return workflow.name if isinstance(workflow, Workflow) else workflow


def file_of(workflow: Workflow | FilePath) -> Path:
    """Return the file of a workflow that is to be tuned or taught."""
    if not isinstance(workflow, Workflow):
        return Path(workflow)
    if workflow.path is None:
        problem = (
            f"`{workflow.name}` was built in Python, so it has no file to keep the result beside"
        )
        raise UsageError(problem, fix="write it as a file, and read that with Workflow.load")
    return workflow.path


def as_json(value: object) -> Json:
    try:
        return to_json(value)
    except ValueError as error:
        raise UsageError(f"the value cannot be turned into JSON: {error}") from None


def refuse_negative(**numbers: float | None) -> None:
    for name, number in numbers.items():
        if number is not None and not number >= 0:
            raise UsageError(f"`{name}` cannot be {number}", fix="give a number that is 0 or more")


def warn(text: str) -> None:
    """Issue a Python warning, with any option that it mentions named by its keyword."""
    warnings.warn(_as_keywords(text), stacklevel=2)


@contextmanager
def naming_keywords() -> Iterator[None]:
    """Have an error that is raised in the block name keywords, not a command's flags."""
    try:
        yield
    except LatticeError as error:
        error.message, error.fix = _as_keywords(error.message), _as_keywords(error.fix)
        raise


def _as_keywords(text: str) -> str:
    return spell_options(text, lambda name: f"`{_KEYWORDS.get(name, name.replace('-', '_'))}`")
