"""The ladder benchmark's tables, in Markdown."""

import random
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from benchmarks.common import auroc, share, table
from benchmarks.ladder.tasks import Case
from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE

Results = list[tuple[Case, dict[str, Any]]]
Scores = Sequence[dict[str, int]]

RESAMPLES = 2000
COSTS = ("input_tokens", "output_tokens", "seconds", "cpu_seconds")


def report(results: dict[tuple[str, str], Results]) -> str:
    results = {key: rows for key, rows in results.items() if rows}
    accuracy = ["task", "method", "rows", "F1", "wholly right", "valid", "invalid accepted"]
    costs = ["tokens in", "tokens out", "s", "CPU s"]
    lattice = {task: rows for (task, method), rows in results.items() if method == "lattice"}
    gains = [
        [task, _gain(rows, peer)]
        for task, rows in lattice.items()
        if len(peer := results.get((task, "constrained"), [])) == len(rows)
    ]
    return "\n\n".join(
        [
            table(accuracy + costs, [[*key, *_summary(rows)] for key, rows in results.items()]),
            *([table(["task", "F1 of Lattice less constrained"], gains)] if gains else []),
            table(
                ["task", "right", "wrong", "AUROC", "complete by default", "wrong, of those"],
                [[task, *_separation(rows)] for task, rows in lattice.items()],
            ),
        ]
    )


def _scores(rows: Results) -> Scores:
    return [case.score(row["answer"]) for case, row in rows]


def _summary(rows: Results) -> list[Any]:
    scores, count = _scores(rows), len(rows)
    faults = [case.faults(row["answer"]) for case, row in rows if row["answer"] is not None]
    return [
        count,
        _bootstrap(count, lambda picks: _f1(scores, picks)),
        share([score["exact"] for score in scores]),
        f"{faults.count([]) / count:.0%}",
        len(faults) - faults.count([]),
        *(
            f"{fmean(row.get(cost, 0) for _, row in rows):.{int('seconds' in cost)}f}"
            if any(cost in row for _, row in rows)
            else ""
            for cost in COSTS
        ),
    ]


def _f1(scores: Scores, picks: Sequence[int]) -> float:
    values = sum(scores[pick]["given"] + scores[pick]["wanted"] for pick in picks)
    return 2 * sum(scores[pick]["right"] for pick in picks) / values if values else 1


def _gain(ours: Results, theirs: Results) -> str:
    first, second = _scores(ours), _scores(theirs)
    return _bootstrap(len(ours), lambda picks: _f1(first, picks) - _f1(second, picks))


def _bootstrap(count: int, statistic: Callable[[Sequence[int]], float]) -> str:
    """Format a statistic with its 95% interval, from resampling rows."""
    chance = random.Random(0)
    draws = sorted(statistic(chance.choices(range(count), k=count)) for _ in range(RESAMPLES))
    low, high = draws[RESAMPLES // 40], draws[-RESAMPLES // 40]
    return f"{statistic(range(count)):.2f} ({low:.2f} to {high:.2f})"


def _separation(rows: Results) -> list[Any]:
    """Measure how well confidence tells wholly right answers from wrong ones, and what it takes."""
    answered = [(case, row) for case, row in rows if row["answer"] is not None]
    right = [row["confidence"] for case, row in answered if case.score(row["answer"])["exact"]]
    wrong = [row["confidence"] for case, row in answered if not case.score(row["answer"])["exact"]]
    taken, slipped = (sum(e >= DEFAULT_MIN_CONFIDENCE for e in each) for each in (right, wrong))
    return [
        len(right),
        len(wrong),
        f"{auroc(right, wrong):.2f}" if right and wrong else "-",
        f"{taken + slipped} of {len(rows)}",
        slipped,
    ]
