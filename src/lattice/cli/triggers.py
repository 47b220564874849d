"""`lattice triggers`, and the part of `lattice check` that covers triggers."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config
from lattice.cli.terminal import FAILED, Terminal, command
from lattice.lir.errors import UsageError

if TYPE_CHECKING:
    from lattice.contracts.arrivals import ArrivalRecord
    from lattice.service import Service
    from lattice.service.triggers import TriggerStatus

app = typer.Typer()

_NONE = "add [triggers.NAME] to lattice.toml, with a `workflow` and, say, a `folder`"
_HEALTH = {"working": "working", "failing": "failing", "stopped": "no server is running it"}


@app.command()
def triggers(
    name: Annotated[str | None, typer.Argument(help="Show this one's last 20 arrivals.")] = None,
    dismiss: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Give up on one of its arrivals that could not start."),
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Show each trigger's last arrival and last error.

    It exits with 1 if one is failing.
    """
    from lattice.cli.session import with_service

    async def work(service: "Service") -> None:
        if dismiss is not None:
            if name is None:
                raise UsageError("--dismiss needs a trigger", fix="give its name before --dismiss")
            arrival = service.triggers.dismiss(name, dismiss)
            return terminal.result(arrival.to_json(), _arrival(arrival))
        found = [service.triggers.status(name)] if name else service.triggers.statuses()
        for each in found:
            terminal.result(each.to_json(), "\n".join(_lines(each, None if name else 1)))
            terminal.exit_with(FAILED if each.health == "failing" else 0)
        return None if found else terminal.note(f"There are no triggers. To have one, {_NONE}.")

    with command(as_json) as terminal:
        with_service(terminal, config, work, fires_time_outs=False)


def check_triggers(terminal: Terminal, workflow: Path | None, config: Path | None) -> int:
    """Print what is wrong with a workflow's triggers, or with all triggers and tables.

    Return how many are errors.
    """
    import asyncio
    from contextlib import aclosing

    from lattice.service import Service
    from lattice.service.storage import default_config
    from lattice.service.workflows import table_problems

    async def check() -> int:
        async with aclosing(Service.open(config or default_config(workflow))) as service:
            if (bindings := service.workflows.bindings).config.triggers:
                errors = report_problems(terminal, "trigger", service.triggers.problems(workflow))
                tables = table_problems(bindings, () if workflow else bindings.config.tools)
                return errors + report_problems(terminal, "tool", tables)
        if workflow is None:
            raise UsageError("there are no triggers to check", fix="name a workflow's file")
        return 0

    return asyncio.run(check())


def report_problems(terminal: Terminal, kind: str, found: Iterable[tuple[str, str, bool]]) -> int:
    """Print the problems of triggers or of tools, and return how many are errors."""
    errors = 0
    for name, problem, is_error in found:
        severity = "error" if is_error else "warning"
        record = {"severity": severity, "code": kind, kind: name, "message": problem}
        terminal.result(record, f"{severity}: {kind}s.{name}: {problem}")
        errors += is_error
    return errors


def _lines(status: "TriggerStatus", most: int | None) -> Iterator[str]:
    state = status.state
    since = f" since {_time(state.failing_since)}" if status.health == "failing" else ""
    yield f"{status.name}: {_HEALTH[status.health]}{since}"
    yield f"  {status.description}, for {status.workflow}"
    yield from (f"  {_arrival(each)}" for each in status.latest[:most] if each not in status.held)
    if not status.latest:
        yield "  Nothing has arrived yet."
    yield from (f"  {_arrival(each)}\n    key: {each.key}" for each in status.held)
    if state.held > len(status.held):
        yield f"  and {state.held - len(status.held):,} more that have not started"
    if state.last_error:
        yield f"  Last error, {_time(state.last_error_at)}: {_indented(state.last_error)}"


def _arrival(arrival: "ArrivalRecord") -> str:
    outcome = {
        "started": f"started {arrival.batch_id or arrival.run_id}",
        "signalled": "sent as a signal" + (f" to {arrival.run_id}" if arrival.run_id else ""),
        "skipped": "skipped",
    }.get(arrival.state, "not started")
    note = f": {_indented(arrival.note)}" if arrival.note else ""
    return f"{_time(arrival.at)}  {arrival.label or '(pruned)'}  {outcome}{note}"


def _indented(text: str) -> str:
    return text.replace("\n", "\n  ")


def _time(at: float | None) -> str:
    return f"{datetime.fromtimestamp(at or 0):%Y-%m-%d %H:%M:%S}"
