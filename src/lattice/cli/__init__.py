"""The `lattice` command. Commands parse, call the library and print.

They import the library inside their bodies, so that `--help` starts at once.
"""

import io
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from lattice.cli import (
    authoring,
    copying,
    costs,
    evaluating,
    inspecting,
    learning,
    mcp,
    people,
    planning,
    recovering,
    running,
    serving,
    tuning,
    worker,
)

app = typer.Typer(
    name="lattice",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _commands in (
    authoring,
    planning,
    running,
    tuning,
    inspecting,
    costs,
    recovering,
    people,
    evaluating,
    learning,
    serving,
    mcp,
    worker,
    copying,
):
    app.add_typer(_commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"lattice {version('lattice-lre')}")
        raise typer.Exit


@app.callback()
def _lattice(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Check and run workflows that make small language models dependable.

    Exit status: 0 success; 1 a run failed or the check found an error; 2 bad usage or an
    unreadable file; 3 nothing failed, but something is waiting or in doubt.
    """


def _keep_stdout_for_results() -> None:
    """What a tool's subprocess or C library prints goes to standard error."""
    with suppress(OSError):
        results = os.dup(1)
        os.dup2(2, 1)
        sys.stdout = os.fdopen(results, "w")


def main() -> None:
    _keep_stdout_for_results()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # JSON is UTF-8, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    app()
