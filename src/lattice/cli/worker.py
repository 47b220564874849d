"""`lattice worker`."""

from typing import Annotated

import typer

from lattice.cli.options import Config
from lattice.cli.terminal import command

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

    from lattice.cli.hosting import with_engine
    from lattice.runtime.driving.engine import Engine
    from lattice.runtime.setup.config import find_config
    from lattice.runtime.worker import Worker

    signals = (signal.SIGTERM, signal.SIGINT)

    async def work(engine: Engine) -> None:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()

        def drain(*_: object) -> None:
            for number in signals:
                signal.signal(number, signal.SIG_DFL)
            loop.call_soon_threadsafe(stop.set)

        serving = Worker(engine, concurrency, grace)
        for number in signals:
            signal.signal(number, drain)
        await serving.serve(stop)

    with command() as terminal:
        # Named outright, so that it stands in for the lattice.toml that each run began with.
        with_engine(terminal, config or find_config(None), work, fires_time_outs=False)
