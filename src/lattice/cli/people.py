"""The `inbox` and `answer` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, By, Config, Encoding, Locale, Sheet, WorkflowFilter
from lattice.cli.terminal import command
from lattice.lir.errors import UsageError

if TYPE_CHECKING:
    from lattice.service import Service

app = typer.Typer()


@app.command()
def inbox(
    workflow: WorkflowFilter = None,
    out: Annotated[
        Path | None, typer.Option(help="Write a sheet to fill in: .xlsx, .csv or .jsonl.")
    ] = None,
    by: By = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """List the questions that wait for a person."""
    from lattice.cli.inbox_output import InboxPrinter
    from lattice.cli.session import who, with_service, workflow_name

    async def work(service: "Service") -> None:
        await service.catch_up()
        printer = InboxPrinter(terminal, service, service.inbox.reviewer(who(by)))
        name = workflow_name(workflow)
        if out is None:
            printer.list_questions(name)
        else:
            printer.write_sheet(out, name)
        printer.mention_others(name)
        printer.mention_doubts(name)

    with command(as_json) as terminal:
        with_service(terminal, config, work)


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
    from lattice.cli.inbox_output import InboxPrinter
    from lattice.cli.session import who, with_service
    from lattice.tables import InputFile

    async def work(service: "Service") -> None:
        printer = InboxPrinter(terminal, service, service.inbox.reviewer(who(by)))
        for text in filter(None, (request_id, given)):
            if text.startswith("--"):
                raise UsageError(f"there is no option {text}", fix="see `lattice answer --help`")
        if source is not None and request_id is None:
            await printer.answer_sheet(InputFile(source, {}, locale, encoding, sheet))
        elif source is None and request_id is not None and given is not None:
            await printer.answer(request_id, given, locale)
        else:
            fix = "`lattice inbox` shows the command that answers each question"
            raise UsageError("give a request and its answer, or else --from FILE", fix=fix)

    with command(as_json) as terminal:
        with_service(terminal, config, work)
