"""`lattice run`."""

from pathlib import Path
from typing import Annotated

import typer

from lattice.cli.options import (
    AsJson,
    Columns,
    Config,
    Encoding,
    Locale,
    MaxTokens,
    MaxUsd,
    Sheet,
    WorkflowFile,
)
from lattice.cli.terminal import command

app = typer.Typer()


@app.command()
def run(
    workflow: WorkflowFile,
    given: Annotated[
        str,
        typer.Option(
            "--input",
            metavar="JSON|PATH",
            help="A JSON object is one run. A CSV, TSV, JSON Lines, JSON or xlsx file, a folder of"
            " text or PDF files, or - for standard input, is a batch.",
        ),
    ] = "{}",
    out: Annotated[
        Path | None,
        typer.Option(help="Write the results to a .csv, .tsv, .jsonl, .json or .xlsx file."),
    ] = None,
    mapping: Columns = None,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Run only the first rows.")
    ] = None,
    concurrency: Annotated[
        int | None, typer.Option(min=1, max=1024, metavar="N", help="Rows at once.")
    ] = None,
    max_usd: MaxUsd = None,
    max_tokens: MaxTokens = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="List the calls that would change something; make none."),
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Start a new batch, even if that repeats calls.")
    ] = False,
    locale: Locale = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    stream: Annotated[
        bool | None,
        typer.Option(
            help="Print what models write, as they write it, to standard error."
            " By default, one run on a terminal shows a passing preview.",
            show_default=False,
        ),
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Run a workflow on one input, or on each row of a file.

    The same command again continues a batch where it stopped.
    """
    from lattice.cli.hosting import with_engine
    from lattice.cli.inputs import as_file, is_inline, pairs
    from lattice.cli.jobs import Job
    from lattice.cli.streaming import streaming
    from lattice.compiler import Workflow
    from lattice.runtime.actions.batches import BatchInput
    from lattice.runtime.actions.starting import Caps
    from lattice.runtime.driving.engine import Engine
    from lattice.tables import read_json

    async def work(engine: Engine) -> None:
        checked = engine.check(Workflow.load(workflow))
        runnable = checked.runnable()
        terminal.warn_of(checked.report)
        job = Job(terminal, engine, runnable, out, dry_run)
        caps = Caps.of(max_usd, max_tokens)
        if is_inline(given):
            async with streaming(engine, stream, is_batch=False):
                return await job.run_one(read_json(given, "--input"), caps)
        with as_file(given) as path:
            columns = pairs("--map", "field=Column", mapping or [])
            source = BatchInput(path, columns, locale, encoding, sheet)
            async with streaming(engine, stream, is_batch=True):
                return await job.run_file(source, caps, limit, concurrency, again)

    with command(as_json) as terminal:
        with_engine(terminal, config, work, starts_runs=True, dry_run=dry_run)
