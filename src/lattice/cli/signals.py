"""The `signal` and `signals` commands."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.terminal import command

if TYPE_CHECKING:
    from lattice.service import Service

app = typer.Typer()


# Data such as -5 is not an option.
@app.command(context_settings={"ignore_unknown_options": True})
def signal(
    event: Annotated[str, typer.Argument(metavar="EVENT", help="The WAIT step's `event`.")],
    key: Annotated[str, typer.Option(help="The WAIT step's `key`, which says which run is meant.")],
    given: Annotated[
        str | None,
        typer.Argument(metavar="JSON", help="The event's data, or - to read it from stdin."),
    ] = None,
    delivery_id: Annotated[
        str | None,
        typer.Option("--id", help="An id for this delivery. Sent twice, it counts once."),
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Deliver an event to the run that waits for it, or keep it until one does."""
    from lattice.cli.run_output import print_run
    from lattice.cli.session import with_service
    from lattice.contracts.signals import KEPT_DAYS
    from lattice.lir.errors import UsageError
    from lattice.tables import read_json

    async def work(service: "Service") -> None:
        if given and given.startswith("--"):
            raise UsageError(f"there is no option {given}", fix="see `lattice signal --help`")
        text = sys.stdin.buffer.read().decode(errors="surrogateescape") if given == "-" else given
        data = None if text is None else read_json(text, "the event's data")
        delivery = service.signals.send(event, key, data, delivery_id=delivery_id)
        if delivery.status == "delivered" and delivery.run_id:
            run = await service.runs.continue_answered(delivery.run_id)
            print_run(terminal, service, run, {"signal": asdict(delivery)})
            return
        terminal.result({"signal": asdict(delivery)}, None)
        delivery.require_valid()
        terminal.say(
            "This --id was delivered before, so nothing was done."
            if delivery.status == "repeat"
            else f"No run waits for this yet. It is kept for {KEPT_DAYS} days, as"
            f" {delivery.signal_id} in {service.storage.location}"
        )

    with command(as_json) as terminal:
        with_service(terminal, config, work, starts_runs=True)


@app.command()
def signals(
    drop: Annotated[
        str | None, typer.Option(metavar="SIGNAL", help="Discard this one, so no run takes it.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List the signals that no run has taken yet."""
    from lattice.cli.session import with_service
    from lattice.lir.values import preview
    from lattice.runtime.wording import clock_time

    async def work(service: "Service") -> None:
        if drop is not None:
            service.signals.drop(drop)
            terminal.result({"dropped": drop}, f"Dropped {drop}.")
            return
        is_empty = True
        for each in service.signals.kept():
            names = ("signal_id", "event", "key", "data", "sent_at", "problem")
            problem = f"does not fit: {each.problem}" if each.problem else ""
            columns = (each.signal_id, clock_time(each.sent_at), each.event, preview(each.key))
            line = "  ".join((*columns, preview(each.data), problem)).rstrip()
            terminal.result({name: getattr(each, name) for name in names}, line)
            is_empty = False
        if is_empty:
            terminal.note("No signal is kept.")

    with command(as_json) as terminal:
        with_service(terminal, config, work)
