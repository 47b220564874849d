"""`lattice copy-journal`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.terminal import command

if TYPE_CHECKING:
    from lattice.journal.copying import Copied

app = typer.Typer()


@app.command()
def copy_journal(
    source: Annotated[
        Path | None, typer.Argument(help="The SQLite journal. By default, the one in LATTICE_HOME.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Copy a SQLite journal into the empty PostgreSQL database that [journal] names."""
    import shlex

    from lattice.lir.errors import UsageError
    from lattice.runtime.setup.config import find_config, placement_of
    from lattice.runtime.storage.journal_setup import copy_into
    from lattice.runtime.storage.placement import journal_path

    with command(as_json) as terminal:
        target, path = placement_of(config or find_config(None)), journal_path(source)
        if target.journal is None:
            fix = 'add [journal] to it, with url_env = "LATTICE_DATABASE" or a `url`'
            raise UsageError("lattice.toml names no database to copy into", fix=fix)
        if path is None or not path.is_file():
            # What was given is not quoted, as it may be a URL with its password.
            where = "" if source else str(path)
            raise UsageError("there is no journal to copy", where=where, fix="give its file's path")
        copied = copy_into(target.journal, path)
        terminal.result(dict(copied._asdict()), f"Copied {_listed(copied)} to {target}.")
        if copied.unfinished_runs or copied.unfinished_batches:
            who = "Workers take up" if target.cluster else "`lattice resume` takes up"
            terminal.note(f"{who} what is unfinished.")
        aside = shlex.join(["mv", str(path), str(path.with_suffix(".copied.db"))])
        terminal.note(
            "Do not use the old journal again: carrying on in both would repeat calls."
            f" Move it aside now:\n  {aside}"
        )


def _listed(copied: "Copied") -> str:
    from lattice.runtime.wording import counted

    batches = "1 batch" if copied.batches == 1 else f"{copied.batches:,} batches"
    return (
        f"{counted(copied.runs, 'run')} ({copied.unfinished_runs:,} unfinished),"
        f" {batches} ({copied.unfinished_batches:,} with rows to start),"
        f" {counted(copied.keys, 'key')}, {counted(copied.memory_entries, 'remembered value')}"
        f" and {counted(copied.router_decisions, 'routing decision')}"
    )
