"""`lattice eval`."""

from pathlib import Path
from typing import Annotated

import typer

from lattice.cli.labelled_rows import DataFile, read_labelled
from lattice.cli.options import (
    AsJson,
    Columns,
    Config,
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
    from contextlib import nullcontext

    from lattice.cli.hosting import with_engine
    from lattice.cli.inputs import pairs
    from lattice.cli.progress import Tally, showing
    from lattice.compiler import Workflow
    from lattice.runtime.actions.batches import BatchInput
    from lattice.runtime.actions.starting import Caps
    from lattice.runtime.driving.engine import Engine
    from lattice.tables import AtomicFile
    from lattice.tuning.eval import evaluation
    from lattice.tuning.eval.report import report_of
    from lattice.tuning.eval.summary import summary_of
    from lattice.tuning.trials import Bench, Trial
    from lattice.tuning.tune.tuned_file import calibration_inputs

    floors = {"accuracy": min_accuracy, "f1": min_f1}

    async def work(engine: Engine) -> None:
        checked = engine.check(Workflow.load(workflow))
        runnable = checked.runnable()
        terminal.warn_of(checked.report)
        columns = pairs("--map", "field=Column", mapping or [])
        source = BatchInput(data, columns, locale, encoding, sheet)
        rows = read_labelled(terminal, source, runnable.program, limit)
        bench = Bench(engine, Caps.of(max_usd, max_tokens))

        def count(trial: Trial) -> None:
            tally.add(trial.run, is_repeat=False)
            update()

        calibration = calibration_inputs(workflow, runnable.program)
        with AtomicFile(report) if report else nullcontext() as draft:
            await evaluation.warm_up(runnable)
            tally = Tally(len(rows.cases))
            with showing(tally, terminal) as update:
                figures = await evaluation.evaluate(
                    bench,
                    runnable,
                    rows,
                    calibration=calibration,
                    concurrency=concurrency,
                    on_row=count,
                )
            terminal.result(figures, summary_of(figures))
            if draft:
                draft.write(report_of(figures, data.name).encode())
                draft.publish()
                terminal.note(f"The report is in {report}")
        _conclude(terminal, figures, floors)

    with command(as_json) as terminal:
        _check_options(floors, report)
        try:
            with_engine(terminal, config, work, starts_runs=True, dry_run=True)
        except KeyboardInterrupt:
            terminal.note("Interrupted. An evaluation is not kept; --limit makes a shorter one.")
            raise typer.Exit(INTERRUPTED) from None


def _check_options(floors: dict[str, float | None], report: Path | None) -> None:
    for name, floor in floors.items():
        if floor is not None and not 0 <= floor <= 1:
            raise UsageError(f"--min-{name} must be from 0 to 1", fix="for 90%, write 0.9")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise UsageError("a report is a web page", where=str(report), fix="end its name in .html")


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
