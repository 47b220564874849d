"""`lattice copy-journal`."""

from pathlib import Path
from typing import Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.terminal import command

app = typer.Typer()


@app.command()
def copy_journal(
    source: Annotated[
        Path | None, typer.Argument(help="The SQLite journal. By default, the project's own.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Copy a SQLite journal into the empty PostgreSQL database that [journal] names."""
    from lattice.service import Service

    with command(as_json) as terminal:
        storage = Service.open(config).storage  # The copy opens and closes both journals itself.
        counts, path = storage.copy_from(source)
        target = storage.location
        terminal.result(counts, f"Copied {_listed(counts)} to {target}.")
        if counts["unfinished_runs"] or counts["unfinished_batches"]:
            who = "Workers take up" if storage.has_cluster else "`lattice resume` takes up"
            terminal.note(f"{who} what is unfinished.")
        terminal.note(f"{path} can still be read, but will run nothing more.")


def _listed(counts: dict[str, int]) -> str:
    from lattice.runtime.wording import counted

    batches = "1 batch" if counts["batches"] == 1 else f"{counts['batches']:,} batches"
    return (
        f"{counted(counts['runs'], 'run')} ({counts['unfinished_runs']:,} unfinished),"
        f" {batches} ({counts['unfinished_batches']:,} with rows to start),"
        f" {counted(counts['keys'], 'key')},"
        f" {counted(counts['memory_entries'], 'remembered value')}"
        f" and {counted(counts['router_decisions'], 'routing decision')}"
    )
