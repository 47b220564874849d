"""Opens the service for one command, and reads the arguments that several commands share."""

import asyncio
import getpass
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path

from lattice import compiler
from lattice.cli.terminal import Terminal
from lattice.contracts.event_codec import decode
from lattice.contracts.events import BudgetAlert, Event
from lattice.service import Service


def with_service(
    terminal: Terminal,
    config: Path | None,
    work: Callable[[Service], Awaitable[None]],
    *,
    starts_runs: bool = False,
    dry_run: bool = False,
    fires_time_outs: bool = True,
) -> None:
    """Do a command's work on a new event loop, and wait for the runs that it set going."""

    def announce(event: Event) -> None:
        if isinstance(alert := decode(event), BudgetAlert):
            terminal.note(f"alert: {event.run_id}: {alert.message}")

    async def session() -> None:
        # Looking for runs in the wrong folder must not leave a journal there.
        service = Service.open(config, dry_run=dry_run, creates_journal=starts_runs)
        service.listen(announce, terminal.note)
        async with aclosing(service):
            if fires_time_outs:
                service.start_clock()
            try:
                await work(service)
                await service.idle()
            except asyncio.CancelledError:
                terminal.note(
                    "The workers go on with what was accepted. `lattice cancel` stops it."
                    if service.storage.has_cluster and not dry_run
                    else "Stopping once the calls under way are back. Ctrl-C again to force."
                )
                raise

    asyncio.run(session())


def workflow_name(given: str | None) -> str | None:
    """Return the name of a workflow that is given by its name or by its file."""
    is_file = given is not None and given.lower().endswith((".yaml", ".yml", ".json"))
    return compiler.Workflow.load(given).name if given and is_file else given


def who(named: str | None) -> str | None:
    """Return the name to record an answer under: the given one, or else the login name."""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return named or getpass.getuser()
    return None
