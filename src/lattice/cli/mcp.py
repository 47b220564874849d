"""`lattice mcp`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import Config, MaxTokens, MaxUsd
from lattice.cli.terminal import command
from lattice.lir.errors import needing_extra

if TYPE_CHECKING:
    from lattice.service import Service

app = typer.Typer()


@app.command()
def mcp(
    workflows: Annotated[
        list[Path], typer.Argument(metavar="WORKFLOW", help="YAML, JSON or LIR files.")
    ],
    allow_answers: Annotated[
        bool,
        typer.Option(
            "--allow-answers",
            help="Let the client answer the questions meant for people, its own approvals too.",
        ),
    ] = False,
    wait: Annotated[
        float,
        typer.Option(
            min=0, metavar="SECONDS", help="After this long, a call returns only its run's id."
        ),
    ] = 45,
    max_usd: MaxUsd = None,
    max_tokens: MaxTokens = None,
    config: Config = None,
) -> None:
    """Offer workflows as MCP tools, over standard input and output.

    --max-usd and --max-tokens apply to each run.
    """
    from lattice.cli.session import with_service
    from lattice.compiler import Workflow
    from lattice.service import Caps

    protocol = sys.stdout  # Inside `command`, whatever else is printed goes to standard error.

    async def work(service: "Service") -> None:
        with needing_extra("mcp", "`lattice mcp`"):
            from lattice.server.mcp import WorkflowServer
        runnables = []
        for path in dict.fromkeys(workflows):
            checked = service.workflows.check(Workflow.load(path))
            runnables.append(checked.runnable())
            terminal.warn_of(checked.report)
        caps = Caps.of(max_usd, max_tokens)
        server = WorkflowServer(
            service, runnables, caps=caps, wait=wait, allows_answers=allow_answers
        )
        service.storage.require_readable()
        names = ", ".join(each.program.name for each in runnables)
        terminal.note(f"Offering {names} over MCP. The journal is {service.storage.location}.")
        await server.serve(protocol)
        await service.aclose()  # The client will soon kill us, so start no further call.

    with command() as terminal:
        with_service(terminal, config, work, starts_runs=True)
