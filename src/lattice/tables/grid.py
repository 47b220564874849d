"""Finds the header among the rows of a CSV or xlsx file, and turns the rest into records."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile, zip_longest
from pathlib import Path
from statistics import median_low

from lattice.lir.errors import FileError
from lattice.lir.values import Json, as_text, preview
from lattice.tables.names import distinct, match_key
from lattice.tables.source import MAX_COLUMNS, FileRecord, Formatted, RecordSource
from lattice.tables.totals import TotalsFinder

HEADER_SEARCH_ROWS = 50


@dataclass(frozen=True, slots=True)
class Line:
    """One row of a grid, numbered from 1."""

    number: int
    cells: list[Json]
    error: str | None = None
    is_hidden: bool = False
    formats: Mapping[int, Formatted] = field(default_factory=dict)
    """By the index of the cell."""

    @property
    def extent(self) -> int:
        """Return the number of cells up to the last that holds something."""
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
    """Find the header: the row with most wanted names, or else the first of full width."""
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


def join_headers(
    layout: Layout, lines: Iterable[Line], merged: Mapping[int, list[range]], wanted: Set[str]
) -> Layout:
    """Join a header of two rows, in which `Amount` is merged over `Net` and `Gross`.

    `merged` has the indexes of each row's merged cells. A lower name that is wanted stands alone.
    """
    number = layout.header.number
    if not merged.keys() & {number - 1, number}:
        return layout
    near = {line.number: line for line in takewhile(lambda each: each.number <= number + 1, lines)}
    for top in (number, number - 1):
        if top not in near or top + 1 not in near:
            continue
        if names := _joined_names(near[top], near[top + 1], merged.get(top, []), wanted):
            titles = [title for title in layout.titles if title.number < top]
            matches = len(wanted & set(map(match_key, names)))
            return replace(layout, titles=titles, header=Line(top + 1, names), matches=matches)
    return layout


def _joined_names(upper: Line, lower: Line, merged: list[range], wanted: Set[str]) -> list[str]:
    """Return no names if the upper row is a title, or the lower one holds data."""
    if not all(cell is None or isinstance(cell, str) for cell in lower.cells):
        return []
    pairs = list(zip_longest(upper.cells[: upper.extent], lower.cells[: lower.extent]))
    above, below = (
        ["" if is_blank(p[at]) else as_text(p[at]).strip() for p in pairs] for at in (0, 1)
    )
    bands = [run for run in merged if run.stop <= len(pairs) and above[run.start]]
    bands = [run for run in bands if all(below[at] for at in run)]
    others = set(range(len(pairs))).difference(*bands)
    is_title = len(bands) == 1 and bands[0].start == 0 and all(below[at] for at in others)
    if not bands or is_title or any(above[at] and below[at] for at in others):
        return []
    for run in bands:
        above[run.start : run.stop] = [above[run.start]] * len(run)
    counts = Counter(map(match_key, above + below))
    alone = {key for key, count in counts.items() if count == 1 and key in wanted}
    return [
        name if match_key(name) in alone else f"{band} {name}".strip()
        for band, name in zip(above, below, strict=True)
    ]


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

    def records() -> Iterator[FileRecord]:
        totals = TotalsFinder()
        for line in lines():
            # Exports that were joined end to end repeat their header.
            repeats_header = len(columns) > 1 and line.cells == header.cells
            filled = [cell for cell in line.cells if not is_blank(cell)]
            if line.number <= header.number or not filled or repeats_header:
                continue
            cells = dict(zip(columns, line.cells, strict=False))
            for index in range(len(columns), min(line.extent, MAX_COLUMNS)):
                if not is_blank(line.cells[index]):
                    cells.setdefault(_unnamed(index), line.cells[index])
            error = line.error or (_overflow(line, layout) if delimited else None)
            error = error or totals.problem(line.cells, filled)
            formats = {columns[at]: each for at, each in line.formats.items() if at < len(columns)}
            where = f"{path.name}:{line.number}"
            yield FileRecord(
                where, line.number, cells, error, is_hidden=line.is_hidden, formats=formats
            )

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


def _overflow(line: Line, layout: Layout) -> str | None:
    """Return an error if a row has more cells than the header, as after a stray separator."""
    count, header = len(line.cells), layout.header
    if count <= len(header.cells) or line.extent < header.extent:
        return None
    if count == layout.width and line.extent == header.extent:  # Every row ends in a separator.
        return None
    return (
        f"the row has {count} cells but the header has {len(header.cells)}; "
        "put double quotes around a cell that contains the separator"
    )
