"""Converts Python values to the trees that a file with the same content would give."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from enum import Enum
from os import PathLike, fspath
from typing import Any

from pydantic import BaseModel

from lattice.compiler.parsing.tree import MAX_DEPTH, Tree
from lattice.lir.diagnostics import Location
from lattice.lir.errors import UsageError
from lattice.lir.values import json_fault, plain


class Placeholder(ABC):
    """A Python object that stands for a value which only a run will have."""

    @abstractmethod
    def _as_written(self) -> str:
        """Return the string that a file would hold in its place."""


def tree_of(value: Any, at: Location, depth: int = 0) -> Tree:
    """Convert a Python value to a tree whose every part is located `at`."""
    if isinstance(value, Tree):
        return value
    if depth > MAX_DEPTH:
        raise UsageError(f"a value is nested more than {MAX_DEPTH} levels deep", where=str(at))
    if isinstance(value, Mapping):
        return Tree(
            {str(_scalar(key)): tree_of(each, at, depth + 1) for key, each in value.items()}, at
        )
    if isinstance(value, list | tuple):
        return Tree([tree_of(each, at, depth + 1) for each in value], at)
    if isinstance(value, BaseModel):
        return tree_of(value.model_dump(mode="json"), at, depth)
    if fault := json_fault(scalar := _scalar(value)):
        fix = "pass a reference, or a string, number, list or dict"
        raise UsageError(f"this value cannot go into a workflow: {fault}", fix=fix, where=str(at))
    return Tree(scalar, at)


def _scalar(value: object) -> object:
    match value:
        case Placeholder():
            return value._as_written()
        case Enum():
            return value.value
        case Decimal() if value.is_finite():
            return plain(value)
        case timedelta():
            return value.total_seconds()
        case PathLike():
            return fspath(value)
    return value
