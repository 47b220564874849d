"""The default critic on 20 good and 20 bad answers, written and labelled by a model.

python -m benchmarks.critic [--seconds 200]
"""

import argparse
import asyncio
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.common import (
    RUNS,
    KeptRows,
    add_time_limit,
    auroc,
    parser_for,
    read_rows,
    share,
    table,
)
from lattice import Runtime
from lattice.agents import Critic
from lattice.lir.agents import Review
from lattice.models.local import LocalModel

PAIRS = list(read_rows(Path(__file__).with_name("answers.jsonl")))
MIN_SCORE = Review().min_score


def report(done: dict[tuple[int, str], dict[str, Any]]) -> str:
    whole = [at for at in range(len(PAIRS)) if (at, "bad") in done]
    if not whole:
        return "No pair is done yet."
    good, bad = ([done[at, side]["score"] for at in whole] for side in ("good", "bad"))
    groups = defaultdict(list, {"good": good, "bad": bad})
    for at, score in zip(whole, bad, strict=True):
        groups[f"bad: {PAIRS[at]['fault']}"].append(score)
    lines = [
        [name, len(scores), f"{fmean(scores):.2f}", sum(each >= MIN_SCORE for each in scores)]
        for name, scores in groups.items()
    ]
    right = [each >= MIN_SCORE for each in good] + [each < MIN_SCORE for each in bad]
    seconds = fmean(each["seconds"] for each in done.values())
    summary = f"Right verdicts: {share(right)}. AUROC: {auroc(good, bad):.2f}."
    summary += f" {seconds:.1f} s an answer."
    return f"{table(['answers', 'count', 'mean score', 'passed'], lines)}\n\n{summary}"


async def measure(options: argparse.Namespace) -> str:
    kept = KeptRows(RUNS / f"critic-{Path(options.model).name}.jsonl")
    done = {(each["pair"], each["side"]): each for each in kept.rows}
    model = LocalModel(options.model, base=Path(), threads=options.threads)
    critic = Critic(min_score=0)  # The scores are the same, and no time goes on suggestions.
    deadline = time.monotonic() + options.seconds
    async with Runtime(models=model, journal=":memory:") as runtime:
        for at, pair in enumerate(PAIRS):
            for side in ("good", "bad"):
                if (at, side) in done or time.monotonic() >= deadline:
                    continue
                await model.prepare()
                began, shown = time.monotonic(), (pair["task"], pair[side], pair.get("evidence"))
                found = await critic.review(*shown, runtime=runtime)
                row = {"pair": at, "side": side, "score": found.score, "scores": found.scores}
                done[at, side] = kept.add(row | {"seconds": time.monotonic() - began})
    return report(done)


def main() -> None:
    parser = parser_for(__doc__, model=True)
    add_time_limit(parser)
    parser.add_argument("--threads", type=int)
    print(asyncio.run(measure(parser.parse_args())))


if __name__ == "__main__":
    main()
