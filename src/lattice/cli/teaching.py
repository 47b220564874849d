"""`lattice teach`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import (
    AsJson,
    Columns,
    Config,
    Encoding,
    Locale,
    MaxTokens,
    Sheet,
    WorkflowFile,
)
from lattice.cli.terminal import Terminal, command
from lattice.cli.tuning import tune_and_print
from lattice.lir.values import Json, as_text, preview

if TYPE_CHECKING:
    from lattice.service import Service
    from lattice.tuning.teach.teaching import Teaching

app = typer.Typer()

_SLIPS_SHOWN = 10


@app.command()
def teach(
    workflow: WorkflowFile,
    given: Annotated[
        str,
        typer.Option("--input", metavar="PATH", help="Rows with no answers, as `run` takes them."),
    ],
    rows: Annotated[int, typer.Option(min=0, metavar="N", help="How many rows to ask.")] = 50,
    node: Annotated[
        str | None, typer.Option(help="The node to teach. By default, the first with `examples`.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the rows as a sheet to fill in, for `learn --from`.")
    ] = None,
    by: Annotated[
        str | None,
        typer.Option(metavar="CLASS", help="Have this class of model answer, and not a person."),
    ] = None,
    keep: Annotated[
        bool | None,
        typer.Option(
            help="Keep the file as the node's `unlabelled` rows. By default, a terminal asks.",
            show_default=False,
        ),
    ] = None,
    max_usd: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="USD", help="Never spend more than this. With no cap, it is 1."
        ),
    ] = None,
    max_tokens: MaxTokens = None,
    mapping: Columns = None,
    locale: Locale = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Ask about the rows whose answers would teach a node most.

    In a terminal it asks one at a time, and each answer is saved at once.
    """
    from lattice.cli.inputs import as_file, input_file
    from lattice.cli.prompts import interruptible, is_attended
    from lattice.cli.session import with_service
    from lattice.cli.teach_prompts import ask_person
    from lattice.cli.teach_unlabelled import offer_to_keep
    from lattice.cli.tuning_output import PrintedProgress
    from lattice.service import Caps
    from lattice.tuning.teach.teaching import Teaching, TeachRequest
    from lattice.tuning.tune.request import last_request

    asks_person = is_attended() and not (out or by or as_json)
    has_taught = False

    async def work(service: "Service") -> None:
        nonlocal has_taught
        with as_file(given) as path:
            source = input_file(path, mapping, locale, encoding, sheet)
            request = TeachRequest(workflow, source, rows, node, by, Caps.of(max_usd, max_tokens))
            teaching = await Teaching.open(service, request, progress)
        saved = "Every answer that was given is saved."
        with interruptible(saved) if asks_person else nullcontext():
            if asks_person:
                await ask_person(terminal, teaching)
                _note_slips(terminal, teaching, list(teaching.slips()))
            else:
                await _list_or_ask_model(terminal, teaching, out)
            has_kept = offer_to_keep(terminal, teaching, keep, may_ask=asks_person)
        has_taught = has_kept or teaching.added.total() > 0

    with command(as_json) as terminal:
        progress = PrintedProgress(terminal)
        with_service(terminal, config, work, dry_run=True, fires_time_outs=False)
        if has_taught and (request := last_request(workflow, progress)):
            tune_and_print(terminal, request, config)


async def _list_or_ask_model(terminal: Terminal, teaching: "Teaching", out: Path | None) -> None:
    from lattice.cli.tuning_output import PrintedProgress
    from lattice.runtime.wording import counted, dollars
    from lattice.tuning.teach.unattended import teach

    request = teaching.request
    taught = await teach(teaching, out, PrintedProgress(terminal))
    for row in taught.rows:
        answer = f" -> {as_text(row['expected'])}" if request.by else ""
        line = f"{row['where']}: {preview(row['node_input'], 100)}{answer}"
        terminal.result(row, None if out else line)
    count = counted(len(taught.rows), "row")
    if request.by:
        terminal.note(
            f"{teaching.path}: learned {count}, model-labelled, for {dollars(taught.usd)}"
        )
    elif out:
        learn = f"lattice learn {request.workflow} --from {out}"
        terminal.note(f"Wrote {count} to {out}. Fill in the blank cells, and run `{learn}`.")
    if not request.by and len(taught.rows) < request.rows:
        terminal.note("The file's other rows are examples already, repeats or empty.")
    _note_slips(terminal, teaching, taught.slips)


def _note_slips(terminal: Terminal, teaching: "Teaching", slips: list[dict[str, Json]]) -> None:
    if slips:
        terminal.note(f"Likely slips in {teaching.node.examples_file}, which the rest contradict:")
    for slip in slips[:_SLIPS_SHOWN]:
        text = preview(slip["input"], 70)
        terminal.note(f"  {text} has `{slip['expected']}`, but is like `{slip['likelier']}`")
    if (more := len(slips) - _SLIPS_SHOWN) > 0:
        terminal.note(f"  and {more:,} more")
