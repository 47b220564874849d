"""The `lattice` command. Commands parse, call the library and print.

They import the library inside their bodies, so that `--help` starts at once.
"""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from lattice.cli import (
    authoring,
    backups,
    copying,
    costs,
    directory,
    doctor,
    evaluating,
    forgetting,
    inspecting,
    learning,
    mcp,
    notifications,
    people,
    planning,
    recovering,
    running,
    serving,
    signals,
    teaching,
    triggers,
    tuning,
    worker,
)

_SECTIONS = {
    "Write a workflow": ("init", "check", "prompt", "compile", "schema", "plan"),
    "Run it": ("run", "inbox", "answer", "signal", "signals", "export"),
    "See what happened": ("runs", "show", "costs", "replay", "fork"),
    "Recover": ("resume", "resolve", "cancel", "again"),
    "Improve it": ("teach", "eval", "tune", "learn"),
    "Serve and maintain": (
        "doctor",
        "serve",
        "people",
        "triggers",
        "notifications",
        "mcp",
        "worker",
        "backup",
        "restore",
        "prune",
        "forget",
        "copy-journal",
    ),
}


class _BySection(TyperGroup):
    """Lists the commands in help by purpose, each with the whole of its first sentence."""

    def format_commands(self, ctx: object, formatter: Any) -> None:
        for title, names in _SECTIONS.items():
            rows = [(f"{name:<12}", self.commands[name].get_short_help_str(200)) for name in names]
            with formatter.section(title):
                formatter.write_dl(rows)


app = typer.Typer(
    name="lattice",
    cls=_BySection,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _commands in (
    doctor,
    *(authoring, copying, costs, directory, evaluating, inspecting, learning, mcp, notifications),
    *(people, planning, recovering, running, serving, signals, teaching, triggers, tuning, worker),
    *(backups, forgetting),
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

    New here? `lattice init` writes a project to try. `lattice COMMAND --help` explains a command.

    Exit status: 0 success; 1 a run failed or the check found an error; 2 bad usage or an
    unreadable file; 3 nothing failed, but something is waiting or in doubt.
    """


def _keep_stdout_for_results() -> None:
    """Keep standard output for results.

    What a tool's subprocess or C library prints goes to standard error.
    """
    with suppress(OSError):
        results = os.dup(1)
        os.dup2(2, 1)
        sys.stdout = os.fdopen(results, "w")


def _collect_rarely() -> None:
    """Put off the first garbage collection until start-up is over, and then skip what survives.

    By default, needless collections take a seventh of the start.
    """

    def after_first(phase: str, _: object) -> None:
        if phase == "stop":
            gc.callbacks.remove(after_first)
            gc.freeze()
            gc.set_threshold(20_000)

    gc.set_threshold(500_000)
    gc.callbacks.append(after_first)


def main() -> None:
    _collect_rarely()
    _keep_stdout_for_results()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # JSON is UTF-8, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    finally:
        gc.freeze()  # The process is ending, so no last collection need walk all that it loaded.
