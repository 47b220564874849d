"""`lattice doctor`."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.terminal import FAILED, command

app = typer.Typer()


@app.command()
def doctor(
    download: Annotated[
        bool, typer.Option("--download", help="Download the embedded models that are missing.")
    ] = False,
    notify: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Send a test message to this destination."),
    ] = None,
    timeout: Annotated[
        int, typer.Option(min=1, max=3600, metavar="SECONDS", help="How long a server may take.")
    ] = 20,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Try each model, tool, trigger and database, and say what to fix.

    It calls no tool and starts no run. Each hosted model is sent one request of a few tokens,
    which its provider charges for. It exits with 1 if anything failed.
    """
    import asyncio
    from contextlib import aclosing

    from lattice.service.doctor import examine

    async def report() -> None:
        counts = Counter[str]()
        findings = examine(config, seconds=timeout, downloads=download, notified=notify or ())
        async with aclosing(findings):
            async for each in findings:
                counts[each.status] += 1
                fix = f" | fix: {each.fix}" if each.fix else ""
                terminal.result(
                    asdict(each), f"{each.status:<8}{each.subject}: {each.message}{fix}"
                )
        terminal.note(f"{counts['ok']} ok, {counts['warning']} to note, {counts['failed']} failed.")
        terminal.exit_with(FAILED if counts["failed"] else 0)

    with command(as_json) as terminal:
        asyncio.run(report())
