"""Kills real processes all through generated workflows, and audits each recovery.

python -m benchmarks.crashes [--kills 1000] [--seed 0] [--stride 1]
"""

import argparse
import itertools
import os
import tempfile
from collections import Counter
from pathlib import Path

from tests.durability.crashing import Trial

KINDS = ({}, {"failing": True}, {"batch": True})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="stop after at least this many")
    parser.add_argument("--seed", type=int, default=0, help="the first workflow")
    parser.add_argument("--stride", type=int, default=1, help="kill at every Nth point")
    options = parser.parse_args()
    kills: Counter[str] = Counter()
    for seed in itertools.count(options.seed):
        kind = KINDS[seed % len(KINDS)]
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(seed, Path(folder), **kind)
            trial.kill_everywhere(options.stride)
        kills += trial.kills
        statuses = ", ".join(status for status, _ in trial.expected)
        print(f"workflow {seed} ({statuses}): {trial.kills.total()} kills", flush=True)
        if kills.total() >= options.kills:
            break
    for moment, count in kills.most_common():
        print(f"{count:6}  {moment}")
    print(f"{kills.total():6}  in all, and every audit passed; {sum(os.times()[:4]):.0f} s of CPU")


if __name__ == "__main__":
    main()
