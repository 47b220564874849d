"""`lattice eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import (
    AsJson,
    Columns,
    Config,
    DataFile,
    Encoding,
    Limit,
    Locale,
    MaxTokens,
    MaxUsd,
    Sheet,
    WorkflowFile,
)
from lattice.cli.terminal import FAILED, INTERRUPTED, Terminal, command
from lattice.lir.errors import UsageError
from lattice.lir.values import Json

if TYPE_CHECKING:
    from lattice.service import Service

app = typer.Typer()


@app.command("eval")
def evaluate(
    workflow: WorkflowFile,
    data: DataFile,
    report: Annotated[
        Path | None, typer.Option(help="Write plots and the wrong rows to this .html file.")
    ] = None,
    min_accuracy: Annotated[
        float | None,
        typer.Option(help="Exit 1 if a smaller share of all rows is right, such as 0.9."),
    ] = None,
    min_f1: Annotated[
        float | None, typer.Option(help="Exit 1 if the F1 of all values is lower.")
    ] = None,
    mapping: Columns = None,
    limit: Limit = None,
    concurrency: Annotated[int | None, typer.Option(min=1, max=1024, help="Rows at once.")] = None,
    max_usd: MaxUsd = None,
    max_tokens: MaxTokens = None,
    locale: Locale = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Measure a workflow on labelled rows.

    Only `read` tools are called, nobody is asked, and no run is kept.
    """
    from lattice.cli.inputs import input_file
    from lattice.cli.session import with_service
    from lattice.cli.tuning_output import PrintedProgress
    from lattice.compiler import Workflow
    from lattice.service import Caps
    from lattice.tuning.eval.evaluation import EvalRequest, evaluate_workflow
    from lattice.tuning.eval.report import report_file
    from lattice.tuning.eval.summary import summary_of

    floors = {"accuracy": min_accuracy, "f1": min_f1}

    async def work(service: "Service") -> None:
        source = input_file(data, mapping, locale, encoding, sheet)
        caps = Caps.of(max_usd, max_tokens)
        with report_file(report, data.name) as write_report:
            request = EvalRequest(Workflow.load(workflow), source, limit, caps, concurrency)
            figures = await evaluate_workflow(service, request, PrintedProgress(terminal))
            terminal.result(figures, summary_of(figures))
            write_report(figures)
        if report:
            terminal.note(f"The report is in {report}")
        _conclude(terminal, figures, floors)

    with command(as_json) as terminal:
        _check_floors(floors)
        try:
            with_service(terminal, config, work, starts_runs=True, dry_run=True)
        except KeyboardInterrupt:
            terminal.note("Interrupted. An evaluation is not kept; --limit makes a shorter one.")
            raise typer.Exit(INTERRUPTED) from None


def _check_floors(floors: dict[str, float | None]) -> None:
    for name, floor in floors.items():
        if floor is not None and not 0 <= floor <= 1:
            raise UsageError(f"--min-{name} must be from 0 to 1", fix="for 90%, write 0.9")


def _conclude(terminal: Terminal, figures: Json, floors: dict[str, float | None]) -> None:
    for warning in figures["warnings"]:
        terminal.note(f"warning: {warning}")
    if bad := len(figures["bad_rows"]):
        terminal.note(f"Left out as bad: {bad:,} of the file's rows; --json lists them.")
    if figures["not_run"]:
        terminal.exit_with(FAILED)
    for name, floor in floors.items():
        if floor is not None and (figures[name] or 0) < floor:
            terminal.note(f"error: {name} is {figures[name] or 0:.4f}, below --min-{name} {floor}")
            terminal.exit_with(FAILED)
