"""Gives a command an engine, and prints the runs that come of it."""

import asyncio
import gc
import getpass
import json
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path

from lattice import compiler
from lattice.cli.terminal import FAILED, WAITING, Terminal
from lattice.contracts.event_codec import decode
from lattice.contracts.events import BudgetAlert, Event
from lattice.contracts.journal import RunRecord
from lattice.lir.values import Json, as_text, preview
from lattice.runtime.driving.engine import Engine
from lattice.runtime.people.mailbox import is_question
from lattice.runtime.reading.runs import Run, run_of
from lattice.runtime.setup.bindings import Provided
from lattice.runtime.wording import usage_of

_EXITS = {"completed": 0, "failed": FAILED, "cancelled": FAILED}


def with_engine(
    terminal: Terminal,
    config: Path | None,
    work: Callable[[Engine], Awaitable[None]],
    *,
    starts_runs: bool = False,
    dry_run: bool = False,
    fires_time_outs: bool = True,
) -> None:
    def announce(event: Event) -> None:
        if isinstance(alert := decode(event), BudgetAlert):
            terminal.note(f"alert: {event.run_id}: {alert.message}")

    async def host() -> None:
        # Looking for runs in the wrong folder must not leave a journal there.
        engine = Engine(
            Provided.of(None, (), ()), config, dry_run=dry_run, creates_journal=starts_runs
        )
        engine.tell = terminal.note
        async with aclosing(engine):
            if fires_time_outs:
                engine.start_clock()
            engine.listeners.append(announce)
            try:
                await work(engine)
                await engine.idle()
            except asyncio.CancelledError:
                terminal.note(
                    "The workers go on with what was accepted. `lattice cancel` stops it."
                    if engine.where.cluster and not dry_run
                    else "Stopping once the calls under way are back. Ctrl-C again to force."
                )
                raise

    gc.freeze()  # What has been imported stays, so no collection, nor the exit, need walk it.
    asyncio.run(host())


async def catch_up(engine: Engine) -> None:
    """Let the time-outs that are due take effect, so that what is listed is current."""
    engine.fire_time_outs()
    await engine.idle()


def report(terminal: Terminal, engine: Engine, record: RunRecord, *, alone: bool = True) -> Run:
    """Print a run that a command has advanced, and let it bear on the exit status."""
    run = run_of(record, engine.journal)
    terminal.exit_with(exit_status(run))
    if not alone:
        terminal.result(run.to_json(), line_of(run))
        return run
    terminal.result(run.to_json(), _pretty(run.output) if run.status == "completed" else None)
    if not terminal.as_json:
        terminal.note(f"{run.run_id} {run.status}: {usage_of(run.model_calls, run.total_cost_usd)}")
        if run.error:
            terminal.note(run.error)
        for request in engine.journal.requests.open(run_id=run.run_id):
            if is_question(request):
                terminal.note(f"{request.request_id}: {request.asked['ask']}")
        if run.status == "waiting":
            terminal.note("`lattice inbox` shows what is asked, and `lattice answer` answers it.")
    return run


def workflow_name(given: str | None) -> str | None:
    """A workflow may be named by its file."""
    is_file = given is not None and given.lower().endswith((".yaml", ".yml", ".json"))
    return compiler.Workflow.load(given).name if given and is_file else given


def who(named: str | None) -> str | None:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return named or getpass.getuser()
    return None


def exit_status(run: Run) -> int:
    return _EXITS.get(run.status, WAITING)


def line_of(run: Run) -> str:
    detail = preview(run.output, 200) if run.status == "completed" else run.error or ""
    status = "unsure" if run.is_unsure else run.status
    return f"{run.run_id}  {status:<9}  {detail}".rstrip()


def _pretty(value: Json) -> str:
    is_nested = isinstance(value, dict | list)
    return json.dumps(value, ensure_ascii=False, indent=2) if is_nested else as_text(value)
