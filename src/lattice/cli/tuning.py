"""`lattice tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.labelled_rows import DataFile, read_labelled
from lattice.cli.options import (
    AsJson,
    Columns,
    Config,
    Encoding,
    Limit,
    Locale,
    MaxUsd,
    Sheet,
    WorkflowFile,
)
from lattice.cli.terminal import FAILED, Terminal, command
from lattice.lir.errors import UsageError

if TYPE_CHECKING:
    from lattice.compiler.linking.tuned import Goal
    from lattice.runtime.actions.batches import BatchInput
    from lattice.runtime.driving.engine import Engine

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
    from lattice.cli.inputs import pairs
    from lattice.compiler.linking.tuned import Goal
    from lattice.runtime.actions.batches import BatchInput
    from lattice.runtime.actions.starting import Caps

    with command(as_json) as terminal:
        if max_error is not None and not 1e-6 <= max_error < 1:
            raise UsageError("--max-error must be above 0 and below 1", fix="write 0.05 for 5%")
        if max_escalated is not None and not 0 <= max_escalated <= 1:
            raise UsageError("--max-escalated must be from 0 to 1", fix="write 0.2 for 20%")
        Caps.of(max_usd, None)  # Refuses a bad --max-usd before anything is loaded.
        goal = Goal(max_error=max_error, max_escalated=max_escalated, max_usd=max_usd)
        columns = pairs("--map", "field=Column", mapping or [])
        source = BatchInput(data, columns, locale, encoding, sheet)
        _tune(terminal, workflow, source, limit, goal, config)


def tune_again(terminal: Terminal, workflow: Path, config: Path | None) -> None:
    """With the rows and the goal of the last time, if there was one."""
    from lattice.compiler.linking.tuned import read_tuned
    from lattice.tuning.tune.tuned_file import source_of

    if (file := read_tuned(workflow)) is None:
        return
    if (source := source_of(workflow, file.data)).path.exists():
        terminal.note(f"Tuning again, on {source.path}")
        _tune(terminal, workflow, source, file.data.limit, file.goal, config)
    else:
        terminal.note(
            f"warning: it was tuned on {source.path}, which is gone, so it is not tuned again"
            f"\n  fix: lattice tune {workflow} DATA"
        )


def _tune(
    terminal: Terminal,
    workflow: Path,
    source: "BatchInput",
    limit: int | None,
    goal: "Goal",
    config: Path | None,
) -> None:
    from lattice.cli.hosting import with_engine
    from lattice.compiler.linking.tuned import tuned_path
    from lattice.tables import AtomicFile
    from lattice.tuning.tune import tuned_file
    from lattice.tuning.tune.summary import summary_json, summary_lines
    from lattice.tuning.tune.tuner import tune

    async def work(engine: "Engine") -> None:
        runnable = tuned_file.runnable_to_tune(engine, workflow, terminal.note)
        data = read_labelled(terminal, source, runnable.program, limit)
        for warning in data.warnings:
            terminal.note(f"warning: {warning}")
        with AtomicFile(tuned_path(workflow)) as draft:
            tuned = await tune(engine, runnable, data.cases, goal, terminal.note)
            rows = tuned_file.data_file(workflow, source, limit)
            tuned_file.require_safe(tuned, runnable)
            draft.write(tuned_file.file_text(tuned, runnable, rows, goal).encode())
            draft.publish()
        for note in tuned.notes:
            terminal.note(f"note: {note}")
        record = {"file": str(tuned_path(workflow))} | summary_json(tuned, goal)
        terminal.result(record, "\n".join(summary_lines(tuned, goal)))
        terminal.note(
            f"Wrote {tuned_path(workflow)}. `lattice eval` on other rows shows the effect."
        )
        if tuned.certificate and not tuned.certificate.cut:
            terminal.exit_with(FAILED)

    with_engine(terminal, config, work, starts_runs=True, dry_run=True)
