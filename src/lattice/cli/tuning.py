"""`lattice tune`."""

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
    MaxUsd,
    Sheet,
    WorkflowFile,
)
from lattice.cli.terminal import FAILED, Terminal, command

if TYPE_CHECKING:
    from lattice.service import Service
    from lattice.tuning.tune.request import TuneRequest

app = typer.Typer()


@app.command()
def tune(
    workflow: WorkflowFile,
    data: DataFile,
    max_error: Annotated[
        float | None,
        typer.Option(
            help="Let through only what keeps the error this low, such as 0.05, with 95%"
            " confidence. The rest is unsure."
        ),
    ] = None,
    max_escalated: Annotated[
        float | None, typer.Option(help="Send at most this share of rows past the first rung.")
    ] = None,
    max_usd: MaxUsd = None,
    limit: Limit = None,
    mapping: Columns = None,
    locale: Locale = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Choose thresholds, shortlists and rungs from labelled rows. Only `read` tools are called.

    The settings go in <workflow>.tuned.json, which later runs pick up.
    """
    from lattice.cli.inputs import input_file
    from lattice.tuning.tune.request import TuneRequest, goal_of

    with command(as_json) as terminal:
        goal = goal_of(max_error, max_escalated, max_usd)
        source = input_file(data, mapping, locale, encoding, sheet)
        tune_and_print(terminal, TuneRequest(workflow, source, limit, goal), config)


def tune_and_print(terminal: Terminal, request: "TuneRequest", config: Path | None) -> None:
    from lattice.cli.session import with_service
    from lattice.cli.tuning_output import PrintedProgress
    from lattice.tuning.tune.request import tune_workflow
    from lattice.tuning.tune.summary import summary_lines

    async def work(service: "Service") -> None:
        tuned = await tune_workflow(service, request, PrintedProgress(terminal))
        for note in tuned.notes:
            terminal.note(f"note: {note}")
        summary = request.summary(tuned)
        terminal.result(summary, "\n".join(summary_lines(tuned, request.goal)))
        if tuned.found_no_threshold:
            terminal.exit_with(FAILED)
        else:
            terminal.note(
                f"Wrote {summary['file']}. `lattice eval` on other rows shows the effect."
            )

    with_service(terminal, config, work, starts_runs=True, dry_run=True)
