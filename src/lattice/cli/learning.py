"""`lattice learn`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config, Encoding, Locale, Sheet, WorkflowFile
from lattice.cli.terminal import command
from lattice.cli.tuning import tune_and_print

if TYPE_CHECKING:
    from lattice.service import Service

app = typer.Typer()

_NOTES_SHOWN = 10


@app.command()
def learn(
    workflow: WorkflowFile,
    results: Annotated[
        Path | None,
        typer.Option("--from", help="A results file of `run --out`, with your corrections in it."),
    ] = None,
    reviewed: Annotated[
        bool,
        typer.Option("--reviewed", help="Every row of that file was checked, changed or not."),
    ] = False,
    people_only: Annotated[
        bool, typer.Option("--people-only", help="Leave out the answers that models gave.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be learned, and change nothing.")
    ] = False,
    locale: Locale = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Add corrections, and answers won by escalation, to each node's examples.

    If the workflow has been tuned, it is then tuned again.
    """
    from lattice.cli.session import with_service
    from lattice.cli.tuning_output import PrintedProgress
    from lattice.tables import InputFile
    from lattice.tuning.learn import learning
    from lattice.tuning.tune.request import last_request

    learned = learning.Learned()

    async def work(service: "Service") -> None:
        nonlocal learned
        source = InputFile(results, {}, locale, encoding, sheet) if results else None
        learned = learning.learn(
            service, workflow, source, reviewed=reviewed, people_only=people_only, dry_run=dry_run
        )

    with command(as_json) as terminal:
        progress = PrintedProgress(terminal)
        with_service(terminal, config, work, fires_time_outs=False)
        progress.bad_rows(learned.problems)
        for note in learned.notes[:_NOTES_SHOWN]:
            terminal.note(f"warning: {note}")
        if (more := len(learned.notes) - _NOTES_SHOWN) > 0:
            terminal.note(f"and {more:,} more warnings")
        for change in learned.changes:
            terminal.result(change.to_json(), str(change))
        for line in learned.advice:
            terminal.note(line)
        if dry_run:
            terminal.note("This was a dry run: no file was changed.")
        elif learned.needs_tuning and (request := last_request(workflow, progress)):
            tune_and_print(terminal, request, config)
