"""Commands that carry on with a stored run."""

from typing import Annotated

import typer

from lattice.cli.options import AsJson, By, Config, EditedWorkflow, MaxTokens, MaxUsd, RunId
from lattice.cli.terminal import command
from lattice.lir.errors import UsageError

app = typer.Typer()


@app.command()
def resume(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="RUN", help="A run or a batch. By default, all that are unfinished."
        ),
    ] = None,
    failed: Annotated[
        bool,
        typer.Option("--failed", help="Also try failed runs again, from the step that failed."),
    ] = False,
    max_usd: MaxUsd = None,
    max_tokens: MaxTokens = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Carry on with runs and batches that were interrupted, or stopped by a cap."""
    from lattice.cli.hosting import report, with_engine
    from lattice.cli.jobs import Job, resume_everything
    from lattice.runtime.actions import batches, recovery
    from lattice.runtime.actions.starting import NO_CAPS, Caps
    from lattice.runtime.driving.engine import Engine
    from lattice.runtime.reading.runs import find_run

    async def work(engine: Engine) -> None:
        caps = Caps.of(max_usd, max_tokens)
        if target is None:
            if caps != NO_CAPS:
                raise UsageError("a cap belongs to one run or batch", fix="name the one to resume")
            await resume_everything(terminal, engine, failed)
        elif target.startswith("batch_"):
            batch = batches.with_caps(engine.journal, target, caps)
            job = Job(terminal, engine, engine.stored(batch.program, batch.config))
            await job.run_batch(batch, lambda cells, run: None, failed=failed)
            batches.require_all_rows(batch)
        else:
            run = find_run(engine.journal, target)
            run = await recovery.resume(engine, run, failed=failed, caps=caps)
            report(terminal, engine, run)
            if recovery.can_reopen(run) and not failed and not recovery.reached_cap(run):
                terminal.note("With --failed, it is tried again from the step that failed.")

    with command(as_json) as terminal:
        with_engine(terminal, config, work)


@app.command()
def cancel(
    target: Annotated[str, typer.Argument(metavar="RUN", help="A run or a batch.")],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Stop a run or a batch for good. It closes its questions, and waits for calls under way."""
    from lattice.cli.hosting import line_of, with_engine
    from lattice.contracts.journal import RunRecord
    from lattice.runtime.actions import batches, recovery
    from lattice.runtime.driving.engine import Engine
    from lattice.runtime.reading.history import History
    from lattice.runtime.reading.runs import find_run, run_of

    async def work(engine: Engine) -> None:
        if target.startswith("batch_"):
            async for record in batches.cancel(engine, batches.find_batch(engine.journal, target)):
                tell(engine, record)
            terminal.note(f"No row of {target} is left to run.")
        else:
            tell(engine, await recovery.cancel(engine, find_run(engine.journal, target)))

    def tell(engine: Engine, record: RunRecord) -> None:
        run = run_of(record, engine.journal)
        terminal.result(run.to_json(), line_of(run))
        for step in History(engine.journal.runs.events(run.run_id)).unsettled_calls():
            terminal.note(f"warning: the call at `{step}` may have acted; `lattice show` has it")
        if run.status != "cancelled":
            terminal.note(f"It had already {run.status}, so nothing was cancelled.")

    with command(as_json) as terminal:
        with_engine(terminal, config, work)


@app.command()
def resolve(
    run_id: RunId,
    done: Annotated[
        str | None, typer.Option(metavar="JSON", help="The call acted, and this is its result.")
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="It did nothing: call it again.")] = False,
    fail: Annotated[bool, typer.Option("--fail", help="It did nothing: fail the step.")] = False,
    step: Annotated[str | None, typer.Option(help="Which call, if several are in doubt.")] = None,
    by: By = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say what happened to a tool call that may or may not have acted.

    Give one of --done, --retry and --fail. The run then goes on.
    """
    from lattice.cli.hosting import report, who, with_engine
    from lattice.contracts.effects import Returned
    from lattice.runtime.actions import recovery
    from lattice.runtime.driving.engine import Engine
    from lattice.runtime.reading.runs import find_run
    from lattice.tables import read_json

    async def work(engine: Engine) -> None:
        result = None if done is None else Returned(read_json(done, "--done"))
        verdict = recovery.verdict_of(result, retry, fail)
        run = find_run(engine.journal, run_id)
        report(terminal, engine, await recovery.resolve(engine, run, verdict, step, who(by)))

    with command(as_json) as terminal:
        with_engine(terminal, config, work)


@app.command()
def fork(
    run_id: RunId,
    at: Annotated[
        str, typer.Option(metavar="NODE", help="Run this step, and those after it, again.")
    ],
    replace: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NODE=JSON", help="Replace an earlier step's result."),
    ] = None,
    allow_effects: Annotated[
        bool, typer.Option("--allow-effects", help="Make the calls that change something.")
    ] = False,
    workflow: EditedWorkflow = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Start a new run from part of an earlier one.

    It keeps the results before --at. Calls that change something need --allow-effects.
    """
    from lattice.cli.hosting import report, with_engine
    from lattice.cli.inputs import pairs
    from lattice.compiler import Workflow
    from lattice.runtime.actions import forking
    from lattice.runtime.driving.engine import Engine
    from lattice.runtime.reading.runs import find_run
    from lattice.tables import read_json

    async def work(engine: Engine) -> None:
        given = pairs("--set", "NODE=JSON", replace or [])
        replaced = {node: read_json(text, f"--set {node}") for node, text in given.items()}
        original = find_run(engine.journal, run_id)
        edited = Workflow.load(workflow) if workflow else None
        forked = await forking.fork(engine, original, edited, at, replaced, allow_effects)
        report(terminal, engine, forked)

    with command(as_json) as terminal:
        with_engine(terminal, config, work)
