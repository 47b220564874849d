"""`lattice costs`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from lattice.cli.options import AsJson, Config, WorkflowFilter
from lattice.cli.terminal import command

if TYPE_CHECKING:
    from lattice.runtime.reading.costs import Spending
    from lattice.service import Service

app = typer.Typer()

_FIGURES = ("cost", "calls", "tokens", "cached", "repairs", "escalations")


@app.command()
def costs(
    workflow: WorkflowFilter = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GROUP",
            help="workflow, node, agent, model or day; or several, as in model,day.",
        ),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="WHEN", help="A date (2026-03-01), or how long ago (7d, 12h)."),
    ] = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Show what was spent, and the share that went on repairs and escalations."""
    from lattice.cli.session import with_service, workflow_name
    from lattice.runtime.reading.costs import Group, grouped, groupings

    async def work(service: "Service") -> None:
        chosen = groupings(by or ())
        sums = service.reports.costs(workflow_name(workflow), since)
        if not sums:
            return terminal.note("No calls to a model or an agent are recorded.")
        if as_json:
            for row in grouped(sums, chosen or Group._fields):
                terminal.result(row.to_json(), None)
            return None
        has_agents = any(group.agent for group in sums)
        usual = [groupings(name) for name in Group._fields if has_agents or name != "agent"]
        for names in [chosen] if chosen else usual:
            terminal.say("\n".join(_table(names, grouped(sums, names))) + "\n")
        return terminal.say("\n".join(_summary(grouped(sums, ())[0])))

    with command(as_json) as terminal:
        with_service(terminal, config, work, fires_time_outs=False)


def _table(names: tuple[str, ...], rows: list["Spending"]) -> Iterator[str]:
    from rich.cells import cell_len

    lines = [(*names, *_FIGURES)]
    for row in rows:
        labels = (" ".join((getattr(row, name) or "-").split()) for name in names)
        counts = (f"{count:,}" for count in (row.calls, row.tokens, row.cached_tokens))
        shares = (f"{share:.1%}" for share in (row.repair_share, row.escalation_share))
        lines.append((*labels, _cost(row), *counts, *shares))
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [(cell, " " * (w - cell_len(cell))) for cell, w in zip(line, widths, strict=True)]
        left, right = cells[: len(names)], cells[len(names) :]
        yield "  ".join([cell + pad for cell, pad in left] + [pad + cell for cell, pad in right])


def _cost(row: "Spending") -> str:
    from lattice.runtime.wording import dollars

    known = ("up to " if row.unreported_cost_usd else "") + dollars(row.known_cost_usd)
    if row.cost_usd is not None:
        return known
    return f"{known} + unknown" if row.known_cost_usd else "unknown"


def _summary(total: "Spending") -> Iterator[str]:
    from lattice.runtime.wording import counted, dollars

    yield (
        f"Total: {_cost(total)} for {counted(total.calls, 'call')}. Repairs took"
        f" {total.repair_share:.1%} of the {'cost' if total.cost_usd else 'tokens'},"
        f" and escalations {total.escalation_share:.1%}."
    )
    if total.unpriced_calls:
        calls = counted(total.unpriced_calls, "call")
        yield f"{calls} had no known price. Set `usd_per_mtok` in lattice.toml for later ones."
    if total.unreported_calls:
        calls = counted(total.unreported_calls, "call")
        yield f"{calls} never reported any usage, and each is counted at the most it could use."
    if bound := total.unreported_cost_usd:
        exact = dollars(max(total.known_cost_usd - bound, 0))
        yield f"So {dollars(bound)} of the total is an upper bound, and {exact} was reported."
