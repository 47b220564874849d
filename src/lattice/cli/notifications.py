"""`lattice notifications`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.terminal import FAILED, command
from lattice.runtime.wording import clock_time

if TYPE_CHECKING:
    from lattice.service import Service
    from lattice.service.notifications import DestinationStatus

app = typer.Typer()


@app.command()
def notifications(
    test: Annotated[
        str | None, typer.Option(metavar="NAME", help="Send a test message to this destination.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Show who is notified, what waits to be sent, and each last error.

    It exits with 1 if an address is failing.
    """
    from lattice.cli.session import with_service

    async def work(service: "Service") -> None:
        if test is not None:
            await service.notifications.send_test(test)
            return terminal.result({"name": test}, f"A test message was sent to {test}.")
        for each in service.notifications.statuses():
            terminal.result(asdict(each), _described(each))
            terminal.exit_with(FAILED if each.failures else 0)
        if unreached := service.notifications.without_address():
            terminal.note(f"With no address in lattice.toml: {', '.join(unreached)}")
        return None

    with command(as_json) as terminal:
        with_service(terminal, config, work, fires_time_outs=False)


def _described(status: "DestinationStatus") -> str:
    sent = f"last sent {clock_time(status.sent_at)}" if status.sent_at else "nothing sent yet"
    text = f"{status.name}: {'failing, ' * bool(status.failures)}{sent}, {status.waiting:,} to send"
    if status.last_error and status.last_error_at:
        text += f"\n  Last error, {clock_time(status.last_error_at)}: {status.last_error}"
    return text
