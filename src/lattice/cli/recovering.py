"""Commands that carry on with a stored run."""

from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, By, Config, EditedWorkflow, MaxTokens, MaxUsd, RunId
from lattice.cli.terminal import command
from lattice.lir.errors import LatticeError, UsageError

if TYPE_CHECKING:
    from lattice.service import Run, Service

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
    cancelled: Annotated[
        bool,
        typer.Option("--cancelled", help="Also run a batch's cancelled rows, repeating no call."),
    ] = False,
    max_usd: MaxUsd = None,
    max_tokens: MaxTokens = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Carry on with runs and batches that were interrupted, or stopped by a cap."""
    from lattice.cli.batch_output import BatchPrinter, resume_all
    from lattice.cli.run_output import print_run
    from lattice.cli.session import with_service
    from lattice.service import NO_CAPS, Caps

    async def work(service: "Service") -> None:
        caps = Caps.of(max_usd, max_tokens)
        if cancelled and not (target or "").startswith("batch_"):
            raise UsageError("--cancelled is for one batch", fix="name it, or fork a single run")
        if target is None:
            if caps != NO_CAPS:
                raise UsageError("a cap belongs to one run or batch", fix="name the one to resume")
            await resume_all(terminal, service, failed)
        elif target.startswith("batch_"):
            rows = service.batches.reopen(target, failed=failed, cancelled=cancelled, caps=caps)
            await BatchPrinter(terminal, service).run(rows)
        else:
            run = await service.recovery.resume(target, failed=failed, caps=caps)
            print_run(terminal, service, run)

    with command(as_json) as terminal:
        with_service(terminal, config, work)


@app.command()
def cancel(
    target: Annotated[str, typer.Argument(metavar="RUN", help="A run or a batch.")],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Stop a run or a batch for good. It closes its questions, and waits for calls under way."""
    from lattice.cli.batch_output import print_findings
    from lattice.cli.run_output import line_of
    from lattice.cli.session import with_service

    async def work(service: "Service") -> None:
        if target.startswith("batch_"):
            async for run in service.batches.cancel(target):
                tell(run)
            terminal.note(f"No row of {target} is left to run.")
            print_findings(terminal, service.batches.account(service.batches.get(target)).findings)
        else:
            tell(await service.recovery.cancel(target))

    def tell(run: "Run") -> None:
        terminal.result(run.to_json(), line_of(run))
        if run.state == "cancelled_in_doubt":
            terminal.note(f"warning: {run.error}. {run.next_step}")
        if run.status != "cancelled":
            terminal.note(f"It had already {run.status}, so nothing was cancelled.")

    with command(as_json) as terminal:
        with_service(terminal, config, work)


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
    from lattice.cli.run_output import print_run
    from lattice.cli.session import who, with_service
    from lattice.contracts.effects import Returned
    from lattice.service.recovery import verdict_of
    from lattice.tables import read_json

    async def work(service: "Service") -> None:
        result = None if done is None else Returned(read_json(done, "--done"))
        verdict = verdict_of(result, retry, fail)
        print_run(terminal, service, await service.recovery.resolve(run_id, verdict, step, who(by)))

    with command(as_json) as terminal:
        with_service(terminal, config, work)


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

    It keeps the results before --at. Calls that change something need --allow-effects, with which
    it takes over from the earlier run.
    """
    from lattice.cli.inputs import pairs
    from lattice.cli.run_output import print_run
    from lattice.cli.session import with_service
    from lattice.compiler import Workflow
    from lattice.tables import read_json

    async def work(service: "Service") -> None:
        given = pairs("--set", "NODE=JSON", replace or [])
        replaced = {node: read_json(text, f"--set {node}") for node, text in given.items()}
        edited = Workflow.load(workflow) if workflow else None
        fork_id = await service.debugging.begin_fork(run_id, at, replaced, edited, allow_effects)
        print_run(terminal, service, await service.runs.wait(fork_id))

    with command(as_json) as terminal:
        with_service(terminal, config, work)


@app.command()
def again(
    run_ids: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="The runs of the chosen rows.")
    ],
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Make the calls that these runs held back as repeats."""
    from lattice.cli.run_output import print_line
    from lattice.cli.session import with_service

    async def work(service: "Service") -> None:
        for run_id in dict.fromkeys([service.runs.record(each).run_id for each in run_ids]):
            try:
                new_id = await service.debugging.begin_again(run_id)
            except LatticeError as error:
                terminal.error(error)
            else:
                print_line(terminal, await service.runs.wait(new_id))

    with command(as_json) as terminal:
        with_service(terminal, config, work)
