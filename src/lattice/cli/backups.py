"""`lattice backup` and `lattice restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.terminal import WAITING, Terminal, command
from lattice.lir.errors import UsageError
from lattice.lir.values import Json

if TYPE_CHECKING:
    from lattice.service import Service
    from lattice.service.backups import Backup, Restore

app = typer.Typer()


@app.command()
def backup(
    target: Annotated[Path, typer.Argument(help="A new file, or a folder to put one in.")],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write a verified copy of the journal to one file. It is safe while serving."""
    from lattice.service import Service

    with command(as_json) as terminal:
        made = Service.open(config).backups.take(target)
        terminal.result(
            _record(made), f"Backed up {_listed(made)} to {made.path}, and verified it."
        )


@app.command()
def restore(
    file: Annotated[Path | None, typer.Argument(help="What `lattice backup` wrote.")] = None,
    release: Annotated[
        bool, typer.Option("--release", help="After a restore, stop holding new runs' calls.")
    ] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="With --release: those of unfinished runs too.")
    ] = False,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Restore the journal from a backup, without repeating a call made since."""
    from lattice.cli.session import with_service
    from lattice.service import Service

    async def release_calls(service: "Service") -> None:
        held = service.backups.release(everything=everything)
        terminal.result({"still_held": held}, f"Calls {'of new runs ' * bool(held)}are made again.")
        terminal.note("Any that are already in doubt still need `lattice resolve`.")
        if held:
            terminal.note(
                f"Unfinished runs and batches stay held ({held:,}), as they may have been finished"
                " after the backup. If none was: lattice restore --release --all"
            )

    with command(as_json) as terminal:
        if release == (file is not None) or (everything and not release):
            fix = "give a backup to restore it; later, give --release alone"
            raise UsageError("restore takes either a backup or --release", fix=fix)
        if file is None:
            with_service(terminal, config, release_calls, fires_time_outs=False)
        else:
            _report(terminal, Service.open(config).backups.restore(file))


def warn_of_hold(terminal: Terminal, since: float | None) -> None:
    from lattice.runtime.wording import clock_time

    if since is not None:
        terminal.warn(
            f"the journal was restored, and may not know what was done after {clock_time(since)}."
            " A call that could be a repeat is put in doubt, and not made.\n"
            "  fix: settle each with `lattice resolve`. Once nothing old is left to arrive:"
            " lattice restore --release\n"
            "  If nothing ran after the backup: lattice restore --release --all"
        )


def _report(terminal: Terminal, restored: "Restore") -> None:
    terminal.result(_record(restored), f"Restored. The journal has {_listed(restored)}.")
    if restored.replaced:
        terminal.note(f"What it held before is kept as {restored.replaced}.")
    if restored.held_since is None:
        terminal.note("All that happened after the backup was carried over.")
    else:
        warn_of_hold(terminal, restored.held_since)
        terminal.exit_with(WAITING)
    terminal.note("Repeat any `lattice forget`, or revoking of a token, that followed the backup.")


def _record(result: "Backup | Restore") -> Json:
    return {name: str(x) if isinstance(x, Path) else x for name, x in vars(result).items()}


def _listed(result: "Backup | Restore") -> str:
    from lattice.runtime.wording import counted

    return f"{counted(result.runs, 'run')} ({result.unfinished_runs:,} unfinished)"
