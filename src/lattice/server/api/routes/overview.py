"""The route that reports spending over time, and which rungs answered."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query

from lattice.runtime.reading.activity import HourCounts
from lattice.runtime.reading.costs import Group, Sum
from lattice.server.api.shapes import View
from lattice.server.api.state import Server

router = APIRouter(tags=["overview"])


class Spent(View):
    cost_usd: float | None
    """Null if any call's price is unknown."""
    known_cost_usd: float
    unreported_cost_usd: float
    """The part that is only an upper bound, because those calls' usage has not come back."""
    calls: int
    unpriced_calls: int
    tokens: int
    repair_share: float
    """From 0 to 1: of the cost, or of the tokens where the cost is zero or unknown."""
    escalation_share: float


class Figures(View):
    runs: int
    """Those that started in the period."""
    failed_runs: int
    """Not counting those that were unsure, or stopped at a cap."""
    unsure_runs: int
    capped_runs: int
    answered: dict[str, int]
    """Answers by rung: `learned`, a model's class such as `SMALL_EXEC`, or `person`."""
    unsure: int
    """Steps that ended unsure. They are not among the answers."""
    failed_steps: int
    """Steps in which a model gave no valid answer."""
    spent: Spent


class Overview(View):
    """Spending and answers over a period."""

    total: Figures
    unit: Literal["hour", "day"]
    periods: dict[str, Figures]
    """By each hour's or day's start in the server's local time, oldest first, with no gaps."""
    workflows: dict[str, Figures]
    """Every workflow that was active in these days, whichever one was asked for."""
    models: dict[str, Spent]
    unread_runs: int
    """Runs that these figures do not hold yet. Ask again until this is 0."""
    damaged_runs: int
    """Runs that are counted only in part, because their records cannot be read."""


@router.get("/overview")
async def get_overview(
    server: Server,
    days: Annotated[int, Query(ge=1, le=366, description="Counting today.")] = 7,
    workflow: Annotated[str | None, Query(max_length=1000, description="Its name.")] = None,
) -> Overview:
    """Get spending and the answers at each rung, by day or, for today alone, by hour."""
    since = datetime.combine(date.today() - timedelta(days - 1), time())

    is_all = await server.indexer.count_some()
    tallies, unread = await server.in_thread(lambda service: service.reports.tallies(since))
    return _overview(tallies, 0 if is_all else unread, since, days, workflow)


def _overview(
    tallies: Mapping[tuple[str, datetime], HourCounts],
    unread: int,
    since: datetime,
    days: int,
    only: str | None,
) -> Overview:
    step, length = (timedelta(hours=1), 24) if days == 1 else (timedelta(days=1), days)
    periods = [HourCounts() for _ in range(length)]
    workflows: defaultdict[str, HourCounts] = defaultdict(HourCounts)
    for (workflow, hour), tally in tallies.items():
        # Another machine's clock may be ahead of this one's.
        index = min((hour - since) // step, length - 1)
        workflows[workflow].add(tally)
        if only in (None, workflow):
            periods[index].add(tally)
    total = HourCounts()
    for period in periods:
        total.add(period)
    return Overview(
        total=_figures(total),
        unit="hour" if days == 1 else "day",
        periods={(since + n * step).isoformat(): _figures(each) for n, each in enumerate(periods)},
        workflows={name: _figures(each) for name, each in workflows.items()},
        models={name: _spent([each]) for name, each in total.spent.items()},
        unread_runs=unread,
        damaged_runs=total.numbers["damaged_runs"],
    )


def _figures(tally: HourCounts) -> Figures:
    names = ("runs", "failed_runs", "unsure_runs", "capped_runs", "unsure", "failed_steps")
    numbers = {name: tally.numbers[name] for name in names}
    return Figures(**numbers, answered=tally.answered, spent=_spent(tally.spent.values()))


def _spent(sums: Iterable[Sum]) -> Spent:
    whole = Sum()
    for each in sums:
        whole.add(each)
    return Spent.model_validate(whole.spending(Group()))
