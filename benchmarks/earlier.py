"""Whole `lattice run` commands, beside the same commands of an earlier commit.

    python -m benchmarks.earlier DATA --commit 10de152 [--only invoices long-texts]

The two take turns, each in a folder of its own, with its caches filled by one run before.
"""

import csv
import io
import json
import os
import random
import shutil
import subprocess
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import Row, parser_for, read_rows, table
from benchmarks.speed.measuring import LATTICE, Took, median, time_command
from benchmarks.speed.scaling import write_project

ROOT = Path(__file__).parents[1]
TEXT = {"type": "string"}
LONG_TEXT, LONG_ROWS, LONG_LABELS, OWN_SHARE = 1000, 2000, 20, 0.3
TOOL_ROWS = 20_000


class Job(NamedTuple):
    """A file or folder to run `flow.json` on, and the cells that each result should have."""

    source: str
    expected: list[Row]
    rounds: int


def write_flow(folder: Path, node: Row, output: object) -> None:
    given = {"type": "object", "required": ["text"], "properties": {"text": TEXT}}
    nodes = {"answer": node | {"input": "$in.text", "out": "$vars.answer"}}
    flow = {"lattice": 1, "name": "bench", "input": given, "nodes": nodes, "output": output}
    (folder / "flow.json").write_text(json.dumps(flow))


def write_lines(file: Path, rows: list[Row]) -> None:
    file.write_text("\n".join(map(json.dumps, rows)))


def invoices(data: Path, folder: Path, every: int) -> Job:
    fields = {"number": TEXT, "date": TEXT | {"format": "date"}, "total": {"type": "number"}}
    schema = {"type": "object", "required": list(fields), "properties": fields}
    node = {"op": "LLM_EXTRACT", "instruction": "Copy the details of an invoice."}
    write_flow(folder, node | {"schema": schema, "quote": list(fields)}, "$vars.answer")
    rows = sorted(read_rows(data / "invoices/expected.jsonl"), key=lambda row: row["file"])[::every]
    (folder / "invoices").mkdir()
    for row in rows:
        shutil.copy(data / "invoices/printed" / Path(row["file"]).name, folder / "invoices")
    return Job("invoices", [{name: row["expected"][name] for name in fields} for row in rows], 1)


def classifier(folder: Path, examples: list[tuple[str, str]], rows: list[tuple[str, str]]) -> Job:
    labels = sorted({label for _, label in examples})
    node = {"op": "LLM_CLASSIFY", "labels": labels, "examples": "examples.jsonl"}
    write_flow(folder, node | {"min_confidence": 0}, {"label": "$vars.answer"})
    write_lines(folder / "examples.jsonl", [{"input": a, "expected": b} for a, b in examples])
    write_lines(folder / "rows.jsonl", [{"text": text} for text, _ in rows])
    expected = [{"label": label} for _, label in rows]
    return Job("rows.jsonl", expected, 7 if len(rows) == 1 else 1)


def banking(data: Path, part: str) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for row in read_rows(data / "banking77" / f"{part}.jsonl"):
        texts[row["expected"]["label"]].append(row["input"]["text"])
    return dict(sorted(texts.items()))


def long_texts(data: Path, folder: Path, _: int) -> Job:
    """Each text is requests strung together, of which some have its label and the rest any."""
    chance = random.Random(0)

    def made(part: str, count: int) -> list[tuple[str, str]]:
        texts, rows = banking(data, part), []
        labels, others = list(texts)[:LONG_LABELS], [t for each in texts.values() for t in each]
        for label in labels * (count // len(labels)):
            pools = chance.choices([texts[label], others], [OWN_SHARE, 1 - OWN_SHARE], k=50)
            rows.append((" ".join(map(chance.choice, pools))[:LONG_TEXT], label))
        return rows

    return classifier(folder, made("train", 10 * LONG_LABELS), made("test", LONG_ROWS))


def cold_start(data: Path, folder: Path, _: int) -> Job:
    examples = [(t, label) for label, texts in banking(data, "train").items() for t in texts[:10]]
    label, texts = next(iter(banking(data, "test").items()))
    return classifier(folder, examples, [(texts[0], label)])


def tool_rows(_data: Path, folder: Path, _: int) -> Job:
    write_project(folder)
    (folder / "rows.csv").write_text("n\n" + "".join(f"{n}\n" for n in range(TOOL_ROWS)))
    return Job("rows.csv", [{"sum": n + 1} for n in range(TOOL_ROWS)], 3)


WORK: dict[str, Callable[[Path, Path, int], Job]] = {
    "invoices": invoices,
    "long-texts": long_texts,
    "cold-start": cold_start,
    "tool-rows": tool_rows,
}


def run(package: Path, folder: Path, job: Job, *more: str) -> Took:
    (folder / "results.csv").unlink(missing_ok=True)
    os.environ["PYTHONPATH"] = str(package)
    command = [*LATTICE, "run", "flow.json", "--input", job.source, "--out", "results.csv", *more]
    return time_command(command, folder, allowed=(0, 1))


def right_and_wrong(folder: Path, job: Job) -> tuple[int, int]:
    """Count the rows that completed, by whether all their columns are as expected."""

    def fits(cell: str, value: object) -> bool:
        return cell == value if isinstance(value, str) else bool(cell) and float(cell) == value

    with (folder / "results.csv").open(newline="", encoding="utf-8-sig") as file:
        verdicts = [
            all(fits(row[name], value) for name, value in expected.items())
            for row, expected in zip(csv.DictReader(file), job.expected, strict=True)
            if row["status"] == "completed"
        ]
    return sum(verdicts), verdicts.count(False)


def compare(name: str, packages: dict[str, Path], data: Path, every: int) -> list[list[object]]:
    with tempfile.TemporaryDirectory() as temporary:
        sides = [(package, Path(temporary) / side) for side, package in packages.items()]
        for package, folder in sides:
            folder.mkdir()
            job = WORK[name](data, folder, every)
            run(package, folder, job, "--limit", "1")
        turns = [[run(*side, job) for side in sides] for _ in range(job.rounds)]
        counts = [right_and_wrong(folder, job) for _, folder in sides]
    took = [median(list(each)) for each in zip(*turns, strict=True)]
    return [
        [
            *(name, len(job.expected), side, f"{each.wall:.2f}", f"{each.cpu:.2f}"),
            *(f"{took[0].wall / each.wall:.1f}", f"{took[0].cpu / each.cpu:.1f}", *count),
        ]
        for side, each, count in zip(packages, took, counts, strict=True)
    ]


def main() -> None:
    parser = parser_for(__doc__, data=True)
    parser.add_argument("--commit", required=True)
    parser.add_argument("--only", nargs="+", choices=list(WORK), default=list(WORK))
    parser.add_argument("--every", type=int, default=1, help="read only every Nth invoice")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    archive = subprocess.check_output(["git", "archive", options.commit, "src"], cwd=ROOT)
    with tempfile.TemporaryDirectory() as earlier:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(earlier, filter="data")
        packages = {options.commit: Path(earlier) / "src", "now": ROOT / "src"}
        data = options.data.resolve()
        rows = [
            row for name in options.only for row in compare(name, packages, data, options.every)
        ]
    head = ["work", "rows", "version", "wall, s", "CPU, s", "ratio, wall", "ratio, CPU"]
    print(table([*head, "completed and right", "completed and wrong"], rows))


if __name__ == "__main__":
    main()
