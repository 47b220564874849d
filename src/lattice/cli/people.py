"""Commands for the people whom runs wait for."""

from pathlib import Path
from typing import Annotated

import typer

from lattice.cli.options import AsJson, By, Config, Encoding, Locale, Sheet, WorkflowFilter
from lattice.cli.terminal import command
from lattice.lir.errors import UsageError

app = typer.Typer()


@app.command()
def inbox(
    workflow: WorkflowFilter = None,
    out: Annotated[
        Path | None, typer.Option(help="Write a sheet to fill in: .xlsx, .csv or .jsonl.")
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List the questions that wait for a person."""
    from lattice.cli.hosting import catch_up, with_engine, workflow_name
    from lattice.cli.inbox import Inbox
    from lattice.runtime.driving.engine import Engine

    async def work(engine: Engine) -> None:
        await catch_up(engine)
        desk, name = Inbox(terminal, engine), workflow_name(workflow)
        if out is None:
            desk.list_questions(name)
        else:
            desk.write_sheet(out, name)
        desk.mention_doubts(name)

    with command(as_json) as terminal:
        with_engine(terminal, config, work)


# An answer such as -5 is not an option.
@app.command(context_settings={"ignore_unknown_options": True})
def answer(
    request_id: Annotated[
        str | None, typer.Argument(metavar="REQUEST", help="A request's id, or the start of it.")
    ] = None,
    given: Annotated[
        str | None,
        typer.Argument(
            metavar="ANSWER", help="JSON, a label, yes, no, or ok to accept the candidate."
        ),
    ] = None,
    source: Annotated[
        Path | None, typer.Option("--from", help="A filled-in sheet from `lattice inbox --out`.")
    ] = None,
    by: By = None,
    locale: Locale = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Answer a question, or all those in a sheet. Their runs then go on."""
    from lattice.cli.hosting import who, with_engine
    from lattice.cli.inbox import Inbox
    from lattice.runtime.driving.engine import Engine
    from lattice.runtime.people.review import open_sheet

    async def work(engine: Engine) -> None:
        desk = Inbox(terminal, engine)
        for text in filter(None, (request_id, given)):
            if text.startswith("--"):
                raise UsageError(f"there is no option {text}", fix="see `lattice answer --help`")
        if source is not None and request_id is None:
            await desk.answer_sheet(open_sheet(source, locale, encoding, sheet), who(by))
        elif source is None and request_id is not None and given is not None:
            await desk.answer(request_id, given, who(by), locale)
        else:
            fix = "`lattice inbox` shows the command that answers each question"
            raise UsageError("give a request and its answer, or else --from FILE", fix=fix)

    with command(as_json) as terminal:
        with_engine(terminal, config, work)
