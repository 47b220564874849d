"""`lattice forget`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.prompts import interruptible, is_attended, read_line
from lattice.cli.terminal import FAILED, Terminal, command

if TYPE_CHECKING:
    from lattice.service import Service
    from lattice.service.forgetting import Forgotten

app = typer.Typer()

_LISTED = 10
_UNSEARCHED = "the caches and the journal's free space, which cannot be searched"
_OUT_OF_REACH = (
    "Not reached: backups, input files, exports and results files, mailboxes, logs, and what"
    " models' providers and tools were sent."
)


@app.command()
def forget(
    texts: Annotated[
        list[str],
        typer.Argument(help="What the customer is known by: addresses, names, ids. Any may match."),
    ],
    yes: Annotated[bool, typer.Option("--yes", help="Erase without asking.")] = False,
    cancel: Annotated[
        bool, typer.Option("--cancel", help="Give up their unfinished runs, rows and arrivals.")
    ] = False,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Show all that mentions a customer, and then erase it. No call is repeated afterwards."""
    from lattice.cli.session import with_service

    def confirm(found: "Forgotten") -> bool:
        _show(terminal, found)
        if yes or as_json or not is_attended() or (found.unfinished and not cancel):
            return yes
        # After a prune or an interrupted erasure, these may be all that still holds the text.
        question = "Erase all this, for good?" if found.counts else f"Clear {_UNSEARCHED}?"
        with interruptible("Nothing was changed."):
            return (read_line(f"{question} [y/N] ") or "").lower() in ("y", "yes")

    async def work(service: "Service") -> None:
        done = await service.forgetting.forget(texts, confirm, cancel=cancel)
        terminal.result(vars(done), "Erased." if done.is_erased and done.counts else None)
        for each in done.left:
            terminal.warn(each)
        if done.is_erased:
            terminal.note(_OUT_OF_REACH)
            terminal.exit_with(FAILED if done.left else 0)
        elif done.counts:
            flags = "--yes --cancel" if done.unfinished else "--yes"
            terminal.note(f"Nothing was changed. To erase it, add {flags}.")
        else:
            terminal.note(f"Nothing was changed. To clear {_UNSEARCHED}, add --yes.")

    with command(as_json) as terminal:
        with_service(terminal, config, work, fires_time_outs=False)


def _show(terminal: Terminal, found: "Forgotten") -> None:
    if not found.counts:
        terminal.say("Nothing that can be erased mentions that.")
    sections = [(kind, count, found.samples[kind]) for kind, count in found.counts.items()]
    if found.unfinished:
        sections.append(("unfinished", len(found.unfinished), found.unfinished[:_LISTED]))
    for kind, count, samples in sections:
        more = [f"and {count - len(samples):,} more"] * (count > len(samples))
        terminal.say("\n  ".join([f"{kind}: {count:,}", *samples, *more]))
