"""Sheets that people fill in. Each row asks its own question, so no one schema reads them all."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lattice.tables.cells import Style
from lattice.tables.formats import open_source
from lattice.tables.names import match_key
from lattice.tables.source import FileRecord


@dataclass(frozen=True, slots=True)
class Blank:
    """A cell for a person to fill in. A workbook tints it, and drops its choices down."""

    choices: tuple[str, ...] = ()
    is_text: bool = True
    """What is typed stays as typed: 007 does not become 7."""


class FilledSheet:
    """A filled-in sheet's rows, with their cells as they were typed."""

    def __init__(
        self,
        path: Path,
        names: Iterable[str],
        locale: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> None:
        """Open a sheet. `names` are some of its columns, by which the header is found."""
        self._source, _ = open_source(path, set(map(match_key, names)), encoding, sheet)
        self.name = path.name
        self.columns = self._source.headers
        """Empty for a JSON file, whose rows each have their own."""
        self.style = Style(locale, self._source.habits)
        self.warnings = self._source.warnings

    def __iter__(self) -> Iterator[FileRecord]:
        return self._source.records()
