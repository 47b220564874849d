"""`lattice run`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import (
    AsJson,
    Columns,
    Config,
    Encoding,
    HiddenRows,
    Locale,
    MaxTokens,
    MaxUsd,
    MixedCurrencies,
    Sheet,
    WorkflowFile,
)
from lattice.cli.terminal import Terminal, command

if TYPE_CHECKING:
    from lattice.service import Runnable, RunRequest, Service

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
        bool,
        typer.Option(
            "--again", help="Run every row anew, and make the calls that were made before."
        ),
    ] = False,
    locale: Locale = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    hidden_rows: HiddenRows = None,
    mixed_currencies: MixedCurrencies = False,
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
    from lattice.cli.batch_output import BatchPrinter
    from lattice.cli.inputs import as_file, input_file, is_inline
    from lattice.cli.session import with_service
    from lattice.cli.streaming import streaming
    from lattice.compiler import Workflow
    from lattice.service import Caps, FromFile, RunRequest
    from lattice.service.batches import BatchRequest
    from lattice.tables import read_json

    async def work(service: "Service") -> None:
        checked = service.workflows.check(Workflow.load(workflow))
        runnable = checked.runnable()
        terminal.warn_of(checked.report)
        caps = Caps.of(max_usd, max_tokens)
        if caps.nanos is not None and _has_only_free_models(runnable):
            terminal.warn("these models are free, so --max-usd does not limit them")
        if is_inline(given):
            async with streaming(service.tokens, stream, is_batch=False):
                request = RunRequest(runnable, read_json(given, "--input"), caps)
                return await _run_one(terminal, service, request, out)
        with as_file(given) as path:
            source = input_file(path, mapping, locale, encoding, sheet)
            source = replace(source, hidden_rows=hidden_rows, mixed_currencies=mixed_currencies)
            table = source.inputs_of(runnable.program)
            async with streaming(service.tokens, stream, is_batch=True):
                if table.single:
                    (row,) = table
                    epoch = service.runs.ask_again() if again else 0
                    origin = FromFile(
                        row.where, row.error, None, row.cells, row.content_hash, epoch
                    )
                    request = RunRequest(runnable, row.value, caps, origin)
                    return await _run_one(terminal, service, request, out, path)
                batch = BatchRequest(runnable, table, path, limit, caps, again, out)
                return await run_batch(service, batch)

    async def run_batch(service: "Service", request: BatchRequest) -> None:
        await service.batches.read_ahead(request, terminal.note)
        with service.batches.open(request) as rows:
            for warning in rows.warnings:
                terminal.warn(warning)
            if rows.is_continued:
                anew = "" if again else " --again starts a new batch."
                terminal.note(f"Continuing {rows.batch.batch_id}.{anew}")
            await BatchPrinter(terminal, service, out, dry_run).run(rows, concurrency)
        if out is not None:
            terminal.note(f"Results are in {out}")

    with command(as_json) as terminal:
        with_service(terminal, config, work, starts_runs=True, dry_run=dry_run)


async def _run_one(
    terminal: Terminal,
    service: "Service",
    request: "RunRequest",
    out: Path | None,
    source: Path | None = None,
) -> None:
    from lattice.cli.run_output import WAS_DRY, print_dry_run, print_run
    from lattice.service import DryRun

    cells = request.input if isinstance(request.input, dict) else {}
    with service.batches.results_file(out, list(cells), request.runnable.program, source) as write:
        run = await service.runs.run(request)
        if isinstance(run, DryRun):
            print_dry_run(terminal, run)
            terminal.note(WAS_DRY)
        else:
            print_run(terminal, service, run)
        write(cells, run)


def _has_only_free_models(runnable: "Runnable") -> bool:
    prices = [runnable.model(name).profile.usd_per_mtok for name in runnable.model_classes()]
    return bool(prices) and all(price is not None and not any(price) for price in prices)
