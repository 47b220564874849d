"""An evaluation as one HTML page, with no script and nothing to fetch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from lattice.interpreter.llm.question import plain_text
from lattice.lir.errors import UsageError
from lattice.lir.values import Json, as_text
from lattice.runtime.wording import counted, dollars
from lattice.tables import AtomicFile
from lattice.tuning.eval import plot, summary

MAX_WRONG_ROWS = 2000
MAX_CELL_CHARS = 2000

_MARKS = (b"default-src 'none'; style-src 'unsafe-inline'", b'class="curve"')
"""What every report holds, and another page will not."""


@contextmanager
def report_file(path: Path | None, data_name: str) -> Iterator[Callable[[Json], None]]:
    """Make sure that a report can be written before any row is paid for, and yield its writer."""
    if path is None:
        yield lambda _: None
        return
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError("a report is a web page", where=str(path), fix="end its name in .html")
    with AtomicFile(path) as draft:
        with draft.writing():
            earlier = path.read_bytes() if path.exists() else b""
        if earlier and not all(mark in earlier for mark in _MARKS):
            problem, fix = (
                "it is not a report, and may be an input",
                "delete it, or choose another name",
            )
            raise UsageError(problem, where=str(path), fix=fix, code="would_overwrite")

        def write(figures: Json) -> None:
            draft.write(report_of(figures, data_name).encode())
            draft.publish()

        yield write


def report_of(figures: Json, data_name: str) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "percent": summary.percent,
        "decimal": summary.decimal,
        "weakest_first": summary.weakest_first,
        "counted": counted,
        "dollars": dollars,
        "shown": _shown,
        "number": "{:,}".format,
    }
    page = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    confident_first = sorted(
        figures["wrong"], key=lambda row: (row["ending"] != "answered", -(row["confidence"] or 0))
    )
    return environment.from_string(page).render(
        figures=figures,
        data_name=data_name,
        frame=plot,
        in_dollars=bool(figures["cost_usd"]),
        cost_plot=_cost_plot(figures),
        coverage_plot=_coverage_plot(figures),
        wrong=confident_first[:MAX_WRONG_ROWS],
    )


def _cost_plot(figures: Json) -> plot.Plot:
    unit, sign = ("usd", "$") if figures["cost_usd"] else ("model_calls", "")
    points = [(1000 * e[unit] / figures["rows"], e["accuracy"]) for e in figures["by_cost"]]
    return plot.plot_of(points, figures["accuracy_interval"], lambda x: f"{sign}{x:,.6g}")


def _coverage_plot(figures: Json) -> plot.Plot | None:
    points = [(each["answered"], each["accuracy"]) for each in figures["by_coverage"]]
    if len(points) < 2:
        return None
    return plot.plot_of(points, (points[-1][1], points[-1][1]), lambda x: f"{x * 100:.4g}%")


def _shown(value: Json) -> str:
    if isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    text = plain_text(value) if isinstance(value, dict) else as_text(value)
    more = len(text) - MAX_CELL_CHARS
    return text if more <= 0 else f"{text[:MAX_CELL_CHARS]}… ({more:,} more characters)"
