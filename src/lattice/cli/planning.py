"""`lattice plan`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lattice.cli.options import AsJson, Config, MaxTokens, MaxUsd
from lattice.cli.terminal import FAILED, Terminal, command
from lattice.lir.errors import FileError

if TYPE_CHECKING:
    from lattice.lir.diagnostics import Report
    from lattice.planning.plan import Plan
    from lattice.planning.steps import Origin
    from lattice.service import Service

app = typer.Typer()


@app.command()
def plan(
    task: Annotated[str, typer.Argument(help="What to do, in words; or - for standard input.")],
    run: Annotated[bool, typer.Option("--run", help="Run it, if it is safe.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Write the workflow to a new .yaml or .json file.")
    ] = None,
    agents: Annotated[
        list[str] | None, typer.Option("--agent", help="Offer only the agents so named.")
    ] = None,
    tools: Annotated[
        list[str] | None, typer.Option("--tool", help="Offer only the tools so named.")
    ] = None,
    strategy: Annotated[
        Literal["plan_and_solve", "react"] | None,
        typer.Option(help="By default, chosen by the task's complexity."),
    ] = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Do not reuse a plan that succeeded before.")
    ] = False,
    budget_usd: Annotated[
        float | None, typer.Option(min=0, help="The workflow's budget in dollars, to be proved.")
    ] = None,
    budget_tokens: Annotated[
        int | None, typer.Option(min=0, help="The workflow's budget in tokens, to be proved.")
    ] = None,
    max_usd: MaxUsd = None,
    max_tokens: MaxTokens = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Print a verified workflow for a task, made of lattice.toml's tools and agents.

    --max-usd and --max-tokens cap the planning and the run together.
    """
    from lattice.cli.run_output import print_run
    from lattice.cli.session import with_service
    from lattice.planning.executor import begin, conclude
    from lattice.planning.lowering import LoweredPlan
    from lattice.planning.plan import write_file
    from lattice.planning.planner import PlanRequest, make_plan
    from lattice.planning.questions import remaining_caps
    from lattice.planning.rules import Rules
    from lattice.planning.steps import MAX_TASK_CHARACTERS
    from lattice.planning.verifier import prove
    from lattice.service import Caps

    async def work(service: "Service") -> None:
        rules = Rules.of((), {"usd": budget_usd, "tokens": budget_tokens})
        caps = Caps.of(max_usd, max_tokens)
        text = _typed(MAX_TASK_CHARACTERS) if task == "-" else task
        request = PlanRequest(text, agents or None, tools or None, strategy, not fresh, rules, caps)
        made = await make_plan(service, request)
        origin = made.origin
        assert origin is not None
        checked = prove(service, made, rules).report
        _summarise(terminal, made, origin, checked)
        document = LoweredPlan(made).document if checked.is_safe else None
        if document and out:
            as_data = json.dumps(document, ensure_ascii=False, indent=2) + "\n"
            write_file(out, as_data if out.suffix.lower() == ".json" else made.to_yaml())
            under = f" --config {path}" if (path := service.workflows.bindings.path) else ""
            terminal.note(f"Wrote {out}. To run it: lattice run {out}{under}")
        if document and run:
            for note in made.notes:
                terminal.note(note)
            left = remaining_caps(caps, origin.cost_usd, origin.tokens)
            ended = await service.runs.wait(await begin(service, made, rules, left))
            await conclude(service, ended)
            print_run(terminal, service, ended)
            return
        findings = [each.to_json() for each in checked.findings]
        found = {"is_safe": checked.is_safe, "workflow": document, "findings": findings}
        shown = made.to_yaml().rstrip() if document and not out else None
        terminal.result(found | {"plan": made.to_json()}, shown)
        if not document:
            terminal.note("There is no safe plan, so nothing was written or run.")
            terminal.exit_with(FAILED)

    async def traced(service: "Service") -> None:
        with service.span("plan"):
            await work(service)

    with command(as_json) as terminal:
        if out:
            _require_new(out)
        with_service(terminal, config, traced, starts_runs=True)


def _summarise(terminal: Terminal, made: "Plan", origin: "Origin", checked: "Report") -> None:
    from lattice.runtime.wording import counted, usage_of

    usage = usage_of(origin.model_calls, origin.cost_usd)
    terminal.note(f"Planned {counted(len(made.steps), 'step')} ({origin.strategy}): {usage}")
    for finding in checked.findings:
        if finding.severity != "info":
            terminal.note(str(finding))


def _typed(limit: int) -> str:
    """Read the task on standard input, or enough of it to tell that it is over the limit."""
    return sys.stdin.buffer.read(4 * limit + 4).decode("utf-8-sig", "surrogateescape").strip()


def _require_new(out: Path) -> None:
    """Refuse to overwrite a file, which may have been edited, before any model is paid."""
    if os.path.lexists(out):
        problem = "it exists, and plan overwrites nothing"
        raise FileError(problem, where=str(out), fix="name a new file")
    if not os.path.isdir(out.parent):  # noqa: PTH112 (never raises)
        raise FileError("its folder does not exist", where=str(out), fix="make the folder first")
