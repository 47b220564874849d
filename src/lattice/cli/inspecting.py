"""Commands that look at the journal, or tidy it."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config, EditedWorkflow, RunId, WorkflowFilter
from lattice.cli.terminal import command

if TYPE_CHECKING:
    from lattice.service import Service

app = typer.Typer()


class Status(StrEnum):
    completed = "completed"
    repeat = "repeat"
    failed = "failed"
    waiting = "waiting"
    in_doubt = "in_doubt"
    cancelled = "cancelled"
    running = "running"


@app.command()
def runs(
    workflow: WorkflowFilter = None,
    status: Annotated[
        Status | None, typer.Option(help="Only these. `running` includes interrupted runs.")
    ] = None,
    limit: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many of the newest; 0 for all.")
    ] = 100,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List the latest runs, oldest first."""
    from lattice.cli.session import with_service, workflow_name
    from lattice.runtime.reading.runs import usage_in_words
    from lattice.runtime.wording import clock_time

    async def work(service: "Service") -> None:
        await service.catch_up()
        count, statuses = 0, [status.value] if status else []
        for record in service.runs.latest(limit or None, workflow_name(workflow), statuses):
            run = service.runs.view(record)
            columns = (run.run_id, clock_time(run.started_at), f"{run.state:<9}", run.workflow)
            terminal.result(
                run.to_json(),
                "  ".join((*columns, usage_in_words(run), run.batch_id or "")).rstrip(),
            )
            count += 1
        if not count:
            terminal.note("There are no runs to list.")
        elif count == limit:
            terminal.note(f"These are the newest {limit}; --limit 0 lists all.")

    with command(as_json) as terminal:
        with_service(terminal, config, work)


@app.command()
def show(
    run_id: RunId,
    step: Annotated[str | None, typer.Option(help="Only this step, and those inside it.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Cut no prompt or value short.")] = False,
    config: Config = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the run's events.")] = False,
) -> None:
    """Show a run's steps, with each prompt, reply, repair, escalation, time and cost."""
    from lattice.cli.session import with_service
    from lattice.cli.trace import trace_lines
    from lattice.runtime.reading.steps import events_within

    async def work(service: "Service") -> None:
        await service.catch_up()
        record = service.runs.record(run_id)
        events = service.runs.events(record.run_id)
        if step is not None:
            events = events_within(events, step)
        if as_json:
            for event in events:
                terminal.result({name: getattr(event, name) for name in event.__slots__}, None)
        else:
            run, program = service.runs.view(record), service.workflows.program(record.program)
            terminal.say("\n".join(trace_lines(run, record, program, events, full)))
            for wait in service.signals.waits_of(record.run_id):
                for problem in wait.problems:
                    terminal.say(f"`{wait.step}`: {problem}")

    with command(as_json) as terminal:
        with_service(terminal, config, work)


@app.command()
def replay(
    run_id: RunId, workflow: EditedWorkflow = None, config: Config = None, as_json: AsJson = False
) -> None:
    """Repeat a run from the journal alone, and name the first step that differs."""
    from lattice.cli.run_output import line_of
    from lattice.cli.session import with_service
    from lattice.compiler import Workflow
    from lattice.service.debugging import Diverged, as_replayed

    async def work(service: "Service") -> None:
        run = as_replayed(service.runs.get(run_id))
        line = run.to_json()
        try:
            service.debugging.replay(run_id, Workflow.load(workflow) if workflow else None)
        except Diverged as error:
            diverged = {"error": error.message, "error_code": error.code, "error_step": error.step}
            terminal.result(line | {"status": "failed", "output": None} | diverged, None)
            raise
        terminal.result(line, line_of(run))
        terminal.note("The replay matches at every step. It called no model and no tool.")

    with command(as_json) as terminal:
        with_service(terminal, config, work, fires_time_outs=False)


@app.command()
def export(
    batch_id: Annotated[str, typer.Argument(metavar="BATCH", help="A batch, or one of its runs.")],
    out: Annotated[Path, typer.Option(help="A .csv, .tsv, .jsonl, .json or .xlsx file.")],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write a batch's results as they now stand."""
    from lattice.cli.session import with_service
    from lattice.runtime.wording import counted

    async def work(service: "Service") -> None:
        await service.catch_up()
        rows = service.batches.export(batch_id, out)
        terminal.result({"rows": rows, "out": str(out)}, f"Wrote {counted(rows, 'row')} to {out}")

    with command(as_json) as terminal:
        with_service(terminal, config, work)


@app.command()
def prune(
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="How long ago a run must have ended: 30d, 12h, 0s.")
    ] = "30d",
    force: Annotated[
        bool,
        typer.Option("--force", help="Delete unlearned corrections and half-done rows too."),
    ] = False,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Delete old runs that have ended. Unfinished runs and the ledger of calls stay."""
    from lattice.cli.inputs import seconds_of
    from lattice.cli.session import with_service
    from lattice.runtime.wording import counted

    async def work(service: "Service") -> None:
        pruned = service.storage.prune(seconds_of("--older-than", older_than), force=force)
        said = f"Deleted {counted(pruned.deleted, 'run')} that ended more than {older_than} ago."
        terminal.result({"pruned": pruned.deleted}, said)
        for count, why in (
            (pruned.unlearned, "with corrections, until `lattice learn` has taken them"),
            (pruned.half_done, "that stopped between two calls, until the rest are made"),
        ):
            if count:
                terminal.note(f"Kept {counted(count, 'run')} {why}. --force keeps none.")

    with command(as_json) as terminal:
        with_service(terminal, config, work)
