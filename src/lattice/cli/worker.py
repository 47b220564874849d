"""`lattice worker`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.backups import warn_of_hold
from lattice.cli.options import Config
from lattice.cli.terminal import command

if TYPE_CHECKING:
    from lattice.service import Service

app = typer.Typer()


@app.command()
def worker(
    concurrency: Annotated[int, typer.Option(min=1, max=1024, help="Runs at once.")] = 8,
    grace: Annotated[
        float,
        typer.Option(
            min=0, max=86400, help="Seconds that runs get to end, after SIGTERM or Ctrl-C."
        ),
    ] = 20,
    config: Config = None,
) -> None:
    """Drive runs for the cluster that lattice.toml names, until it is stopped.

    On SIGTERM or Ctrl-C it takes no more, and hands back the runs that do not end in time.
    """
    import asyncio
    import signal

    from lattice.cli.session import with_service
    from lattice.server.worker import Worker
    from lattice.service.storage import default_config

    signals = (signal.SIGTERM, signal.SIGINT)

    async def work(service: "Service") -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()

        def drain(*_: object) -> None:
            for number in signals:
                signal.signal(number, signal.SIG_DFL)
            loop.call_soon_threadsafe(stop.set)

        warn_of_hold(terminal, service.storage.mark_in_use())
        serving = Worker(service, concurrency, grace, terminal.note)
        for number in signals:
            signal.signal(number, drain)
        await serving.serve(stop)

    with command() as terminal:
        # Named outright, so that it stands in for the lattice.toml that each run began with.
        with_service(terminal, config or default_config(), work, fires_time_outs=False)
