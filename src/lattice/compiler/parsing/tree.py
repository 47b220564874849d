"""A workflow as it was written: JSON values that remember where they stand."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lattice.lir.diagnostics import Diagnostic, Location
from lattice.lir.expressions.parser import Locate
from lattice.lir.values import Json, as_text

MAX_DEPTH = 64
MAX_VALUES = 200_000


class Text:
    """A file's text, which turns offsets into locations."""

    def __init__(self, file: str, content: str) -> None:
        self.file, self.content = file, content
        self._lines = content.split("\n")
        self._starts = [0, *(match.end() for match in re.finditer("\n", content))]

    def locate(self, start: int, end: int) -> Location:
        row = bisect_right(self._starts, start) - 1
        column, line = start - self._starts[row], self._lines[row]
        length = max(1, min(end - start, len(line) - column))
        return Location(self.file, row + 1, column + 1, length, line)


@dataclass(frozen=True, slots=True)
class Tree:
    """A JSON value with its location. A list's or mapping's children are trees too."""

    value: Any
    """A scalar, a list of trees, or a dict of trees."""
    at: Location
    key_at: Location | None = None
    """Where its key stands, if it is a mapping's value."""
    written: str | None = None
    """The spelling of a scalar that has no quotes."""
    span: tuple[Text, int, int] | None = None

    @property
    def data(self) -> Json:
        if isinstance(self.value, dict):
            return {key: child.data for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.data for child in self.value]
        return self.value

    @property
    def is_scalar(self) -> bool:
        return not isinstance(self.value, dict | list)

    @property
    def text(self) -> str:
        """Return a scalar as it was written, since the label `1.10` is not the number 1.1."""
        return as_text(self.value) if self.written is None else self.written

    @property
    def head(self) -> Location:
        """Return the location of the tree's key, or its own if it has none."""
        return self.key_at or self.at

    def holding(self, value: object) -> "Tree":
        return replace(self, value=value, written=None)

    def find(self, path: tuple[str | int, ...]) -> "Tree":
        """Return the tree at the path, or the deepest one that exists along it."""
        tree = self
        for step in path:
            try:
                child = tree.value[step]
            except (LookupError, TypeError):
                break
            tree = child if isinstance(child, Tree) else tree
        return tree

    def locator(self) -> Locate:
        """Return a function that locates part of this string in the file, through its escapes."""
        if self.span is None:
            return lambda start, end: self.at
        text, position, limit = self.span
        offsets = []
        for character in self.text:
            found = text.content.find(character, position, min(limit, position + 200))
            aligned = found >= 0 and not character.isspace()
            offsets.append(found if aligned else position)
            position = found + 1 if aligned else position
        offsets.append(position)
        return lambda start, end: text.locate(offsets[start], offsets[max(start, end - 1)] + 1)


@dataclass(frozen=True)
class WorkflowSource:
    """One workflow, from a file or from the builder."""

    tree: Tree
    identity: object
    """Equal for two sources of one workflow, which is how recursion is noticed."""
    path: Path | None = None
    findings: tuple[Diagnostic, ...] = ()
    callees: Mapping[str, Callable[[], "WorkflowSource"]] = field(default_factory=dict)
    """Workflows that the builder was handed, by the name that their CALL gives."""
    shots: Mapping[str, tuple[tuple[str, Json], ...]] = field(default_factory=dict)
    """The examples of an agent's program, by node: each an input and its answer."""
