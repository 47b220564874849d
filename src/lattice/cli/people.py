"""Commands for the people whom runs wait for."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, By, Config
from lattice.cli.terminal import command

if TYPE_CHECKING:
    from lattice.runtime.mailbox import Request

app = typer.Typer()


@app.command()
def inbox(
    workflow: Annotated[
        str | None, typer.Argument(help="Only this workflow's, by its name or its file.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List the questions that wait for a person."""
    from lattice.cli.hosting import catch_up, with_engine, workflow_name
    from lattice.runtime.engine import Engine
    from lattice.runtime.mailbox import open_questions

    async def work(engine: Engine) -> None:
        await catch_up(engine)
        requests = open_questions(engine.journal, workflow_name(workflow))
        for request in requests:
            terminal.result(vars(request), _describe(request))
        if not requests:
            terminal.note("Nothing is waiting for an answer.")

    with command(as_json) as terminal:
        with_engine(terminal, config, work)


@app.command()
def answer(
    request_id: Annotated[str, typer.Argument(metavar="REQUEST")],
    given: Annotated[str, typer.Argument(metavar="JSON")],
    by: By = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question. Its run then goes on."""
    from lattice.cli.hosting import report, who, with_engine
    from lattice.contracts.effects import Returned
    from lattice.runtime import recovery
    from lattice.runtime.engine import Engine
    from lattice.tables import read_json

    async def work(engine: Engine) -> None:
        value = Returned(read_json(given, "the answer"))
        report(terminal, engine, await recovery.answer(engine, request_id, value, who(by)))

    with command(as_json) as terminal:
        with_engine(terminal, config, work)


def _describe(request: "Request") -> str:
    return f"{request.request_id}  {request.node}: {request.ask}\n  {json.dumps(request.context)}"
