"""From rows of cells, as CSV and xlsx hold them, to records under a header."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_low

from lattice.lir.errors import FileError
from lattice.lir.values import Json, as_text, preview
from lattice.tables.names import distinct, match_key
from lattice.tables.source import MAX_COLUMNS, Record, RecordSource

HEADER_SEARCH_ROWS = 50

_TOTALS = re.compile(
    r"(?:(?:grand |sub-?)?total[se]?|totaal|sum(?:me|a)?|gesamt(?:summe)?):?", re.I
)
_FIGURE = re.compile(r"\D{0,5}\d[\d.,'\s]*+\D{0,5}")


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    cells: list[Json]
    error: str | None = None

    @property
    def extent(self) -> int:
        """The number of cells up to the last that holds something."""
        count = len(self.cells)
        while count and is_blank(self.cells[count - 1]):
            count -= 1
        return count


@dataclass(frozen=True, slots=True)
class Layout:
    """What the first rows say about a grid."""

    titles: list[Line]
    header: Line
    matches: int
    """How many of the wanted names the header has."""
    width: int
    agreement: float
    """The share of rows that have the usual `width`."""


def is_blank(cell: Json) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def find_layout(lines: Iterable[Line], wanted: Set[str]) -> Layout | None:
    """The header is the row with most wanted names or, failing that, the first of full width."""
    sample = list(islice((line for line in lines if line.extent), HEADER_SEARCH_ROWS))
    if not sample:
        return None

    def matches(line: Line) -> int:
        names = (cell for cell in line.cells if isinstance(cell, str) and len(cell) < 1000)
        return len(wanted & set(map(match_key, names)))

    header = max(sample, key=lambda line: (matches(line), line.extent > 1))
    # One name, under nothing but full rows, is a cell that happens to hold that word.
    above = sample[: sample.index(header)]
    if matches(header) == 1 and above and all(1 < header.extent <= up.extent for up in above):
        header = above[0]
    elif not matches(header):
        usual = median_low(line.extent for line in sample[len(sample) // 2 :])
        header = next(line for line in sample if line.extent >= usual)
    start = sample.index(header)
    width, count = Counter(len(line.cells) for line in sample[start:]).most_common(1)[0]
    return Layout(sample[:start], header, matches(header), width, count / len(sample))


def grid_source(
    path: Path, lines: Callable[[], Iterator[Line]], layout: Layout, *, delimited: bool
) -> RecordSource:
    header = layout.header
    if header.error or header.extent > MAX_COLUMNS:
        problem = header.error or f"it has more than {MAX_COLUMNS:,} columns, which is the limit"
        raise FileError(problem, where=f"{path.name}:{header.number}")
    headers = [
        _unnamed(index) if is_blank(cell) else as_text(cell).strip()
        for index, cell in enumerate(header.cells[: header.extent])
    ]
    columns = distinct(headers)

    def records() -> Iterator[Record]:
        for line in lines():
            # Exports that were joined end to end repeat their header.
            repeats_header = len(columns) > 1 and line.cells == header.cells
            if line.number <= header.number or not line.extent or repeats_header:
                continue
            cells = dict(zip(columns, line.cells, strict=False))
            for index in range(len(columns), min(line.extent, MAX_COLUMNS)):
                if not is_blank(line.cells[index]):
                    cells.setdefault(_unnamed(index), line.cells[index])
            error = line.error or (_overflow(line, layout) if delimited else None)
            error = error or _as_totals(line)
            yield Record(f"{path.name}:{line.number}", line.number, cells, error)

    source = RecordSource(records, headers)
    if layout.titles:
        first = next(cell for cell in layout.titles[0].cells if not is_blank(cell))
        source.warnings.append(
            f"{path.name}: the header is on line {header.number}; "
            f"what is above it ({preview(first, 40)}) was skipped"
        )
    return source


def _unnamed(index: int) -> str:
    return f"column {index + 1}"


def _as_totals(line: Line) -> str | None:
    """Run like any other, a row of sums would pay or post everything a second time."""
    label, *figures = (cell for cell in line.cells if not is_blank(cell))
    if not (isinstance(label, str) and figures and _TOTALS.fullmatch(label.strip())):
        return None
    if not all(_FIGURE.fullmatch(as_text(cell)) for cell in figures):
        return None
    return f"this looks like a row of totals ({preview(label)}); remove it, or reword that cell"


def _overflow(line: Line, layout: Layout) -> str | None:
    """A separator typed inside a cell pushes the later cells into the wrong columns."""
    count, header = len(line.cells), layout.header
    if count <= len(header.cells) or line.extent < header.extent:
        return None
    if count == layout.width and line.extent == header.extent:  # Every row ends in a separator.
        return None
    return (
        f"the row has {count} cells but the header has {len(header.cells)}; "
        "put double quotes around a cell that contains the separator"
    )
