"""Reading invoices beside invoice2data, and teaching beside SetFit, as whole processes.

    python -m benchmarks.peers DATA --python PEERS/bin/python [--only invoices teaching]

`--python` is that of an environment with `invoice2data` and `setfit`, which needs PyTorch.
"""

import json
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import earlier, teaching
from benchmarks.common import parser_for, table
from benchmarks.speed.measuring import Took, time_command

SIDES = Path(__file__).with_name("sides.py")
ROUNDS = (77, 150, 225, 300)


def peer(python: Path, side: str, folder: Path, expected: list) -> list[object]:
    took = time_command([str(python), str(SIDES), side], folder)
    answers = json.loads((folder / "answers.json").read_text())
    verdicts = [given == wanted for given, wanted in zip(answers, expected, strict=True) if given]
    return cells(took, len(expected), sum(verdicts), verdicts.count(False))


def cells(took: Took, rows: int, right: int, wrong: int) -> list[object]:
    return [rows, f"{right} ({right / rows:.1%})", wrong, f"{took.wall:.1f}", f"{took.cpu:.1f}"]


def invoices(data: Path, python: Path, folder: Path) -> Iterator[list[object]]:
    job = earlier.invoices(data, folder, every=1)
    took = earlier.run(earlier.ROOT / "src", folder, job)
    del os.environ["PYTHONPATH"]
    yield ["Lattice", *cells(took, len(job.expected), *earlier.right_and_wrong(folder, job))]
    yield ["invoice2data, as it comes", *peer(python, "bare", folder, job.expected)]
    yield ["invoice2data, with a template", *peer(python, "template", folder, job.expected)]


def timed(work: Callable[[], object]) -> Took:
    """Time the commands that `work` runs."""
    began, before = time.perf_counter(), os.times()
    work()
    return Took(time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4]))


def taught(data: Path, python: Path, folder: Path) -> Iterator[list[object]]:
    project, answers = teaching.Project(data, "banking77", folder), []
    project.write("test.jsonl", ({"text": text} for text in project.test))
    expected = list(project.test.values())

    def answer(unlabelled: list[str], rounds: tuple[int, ...] = ()) -> None:
        project.write_workflow(unlabelled, min_confidence=0)
        for total in rounds:
            project.teach(total)
        runs = project.lattice("run", "flow.json", "--input", "test.jsonl", "--dry-run")
        answers[:] = [run["output"]["label"] for run in runs]

    def lattice(*args: object) -> list[object]:
        took = timed(partial(answer, *args))
        right = sum(given == wanted for given, wanted in zip(answers, expected, strict=True))
        return cells(took, len(expected), right, len(expected) - right)

    drawn = random.Random(0).sample(list(project.train.items()), ROUNDS[-1])
    project.write_labelled("examples.jsonl", dict(drawn))
    os.environ["LATTICE_CACHE"] = str(folder / "cache")  # So that no text is embedded already.
    yield ["Lattice, 300 random answers", *lattice([])]
    yield ["SetFit, the same answers", *peer(python, "setfit", folder, expected)]
    project.write_labelled("examples.jsonl", {})
    yield ["Lattice, 300 answers to `teach`", *lattice(list(project.train), ROUNDS)]


def main() -> None:
    work = {"invoices": invoices, "teaching": taught}
    parser = parser_for(__doc__, data=True)
    parser.add_argument("--python", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=list(work), default=list(work))
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            rows = list(work[name](options.data.resolve(), options.python.absolute(), Path(folder)))
        print(table(["done by", "rows", "right", "wrong", "wall, s", "CPU, s"], rows), flush=True)


if __name__ == "__main__":
    main()
