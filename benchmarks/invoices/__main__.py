"""The fields of receipts and invoices, through the `lattice` command with no settings.

    python -m benchmarks.invoices DATA [--only receipts-20 printed] [--again] [--develop]

Each finished piece is kept under benchmarks/runs/, so the same command carries on after a stop.
"""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from ruamel.yaml import YAML

from benchmarks.common import RUNS, KeptRows, Row, parser_for, read_rows, share, table
from benchmarks.invoices.files import LAYOUTS, draw, invent
from lattice.util.cache import cache_key
from tests.support import COMMAND

EXAMPLE = Path(__file__).parents[2] / "examples" / "invoice_payment" / "workflow.yaml"
TEXT = {"type": "string"}
GENERATED = 60
HELD_OUT = 50
"""While developing, so many of the last training rows stand in for the test rows."""


@dataclass
class Project:
    """A folder for a workflow of one extraction, and the data sets."""

    folder: Path
    data: Path
    develop: bool

    def run(self, node: Row, source: Path, expected: list[Row]) -> list[Row]:
        """Run the node on a file or a folder, and say how each row ended and what it got right."""
        given = {"type": "object", "required": ["text"], "properties": {"text": TEXT}}
        nodes = {"read": node | {"input": "$in.text", "out": "$vars.read"}}
        flow = {"lattice": 1, "name": "bench", "input": given, "nodes": nodes}
        (self.folder / "flow.json").write_text(json.dumps(flow | {"output": "$vars.read"}), "utf-8")
        line = [*COMMAND, "run", "flow.json", "--input", str(source.resolve()), "--json"]
        done = subprocess.run(line, cwd=self.folder, capture_output=True, encoding="utf-8")
        if not done.stdout:
            raise SystemExit(f"lattice run failed:\n{done.stderr}")
        rows = []
        for run, wanted in zip(map(json.loads, done.stdout.splitlines()), expected, strict=True):
            answer = run["output"] or run["candidate"] or {}
            rights = {name: plain(answer.get(name)) == plain(wanted[name]) for name in wanted}
            is_completed = run["status"] == "completed"
            row = {"completed": is_completed, "rights": rights, "model_calls": run["model_calls"]}
            rows.append(row | {"answer": answer, "expected": wanted, "error": run["error"]})
        return rows

    def write(self, name: str, rows: list[Row]) -> Path:
        (self.folder / name).write_text("\n".join(map(json.dumps, rows)), "utf-8")
        return self.folder / name


def plain(value: object) -> object:
    return "".join(value.split()) if isinstance(value, str) else value


def extraction(instruction: str, fields: Row) -> Row:
    schema = {"type": "object", "required": list(fields), "properties": fields}
    return {"op": "LLM_EXTRACT", "instruction": instruction, "schema": schema, "quote": [*fields]}


def receipts(count: int, project: Project, **fields: Row) -> list[Row]:
    """The examples are the first training rows, less those with a value that the text lacks."""
    folder = project.data / "sroie"
    task = json.loads((folder / "task.json").read_bytes())
    fields = fields or task["schema"]["properties"]
    train = list(read_rows(folder / "train.jsonl"))
    test = train[-HELD_OUT:] if project.develop else list(read_rows(folder / "test.jsonl"))

    def answer(row: Row) -> Row:
        values = {name: row["expected"][name] for name in fields}
        if fields["total"]["type"] == "number":
            values["total"] = float(re.sub(r"[^\d.-]", "", values["total"]) or 0)
        return values

    examples = [
        {"input": row["input"], "expected": answer(row)}
        for row in train[: -HELD_OUT if project.develop else None][:count]
        if fields.keys().isdisjoint(row["meta"]["not_in_text"])
    ]
    node = extraction(task["description"], fields)
    if examples:
        node["examples"] = project.write("examples.jsonl", examples).name
    source = project.write("rows.jsonl", [row["input"] for row in test])
    return project.run(node, source, list(map(answer, test)))


def printed(project: Project) -> list[Row]:
    fields = {"number": TEXT, "date": TEXT | {"format": "date"}, "total": {"type": "number"}}
    rows = sorted(read_rows(project.data / "invoices" / "expected.jsonl"), key=lambda e: e["file"])
    expected = [{name: row["expected"][name] for name in fields} for row in rows]
    node = extraction("Copy the details of an invoice.", fields)
    return project.run(node, project.data / "invoices" / "printed", expected)


def generated(overcharge: int, project: Project) -> list[Row]:
    """The invoice example's `read` step, with its line items and checks."""
    (folder := project.folder / "invoices").mkdir()
    invoices = [replace(invent(1000 + at), overcharge=overcharge) for at in range(GENERATED)]
    for at, invoice in enumerate(invoices):
        draw(invoice, LAYOUTS[at % len(LAYOUTS)], folder / f"{at:03}.pdf")
    node = YAML(typ="safe").load(EXAMPLE)["nodes"]["read"]
    return project.run(node, folder, [each.expected() for each in invoices])


PIECES: dict[str, Callable[[Project], list[Row]]] = {
    **{f"receipts-{count}": partial(receipts, count) for count in (5, 20, 200)},
    "date-total-100": partial(receipts, 100, date=TEXT, total=TEXT),
    "date-number-100": partial(receipts, 100, date=TEXT, total={"type": "number"}),
    "date-number-0": partial(receipts, 0, date=TEXT, total={"type": "number"}),
    "printed": printed,
    "line-items": partial(generated, 0),
    "wrong-sums": partial(generated, 1000),
}


def summary(piece: Row) -> list[object]:
    rows = piece["rows"]
    completed = [all(row["rights"].values()) for row in rows if row["completed"]]
    return [
        piece["name"],
        len(rows),
        f"{fmean(each for row in rows for each in row['rights'].values()):.3f}",
        share([row["completed"] for row in rows]),
        f"{sum(completed)} ({sum(completed) / len(rows):.0%})",
        f"{completed.count(False)} ({completed.count(False) / max(len(completed), 1):.1%})",
        sum(row["model_calls"] for row in rows),
        f"{piece['cpu_seconds']:.0f}",
    ]


def main() -> None:
    parser = parser_for(__doc__, data=True, model=True)
    parser.add_argument("--only", nargs="+", choices=list(PIECES), default=list(PIECES))
    parser.add_argument("--again", action="store_true", help="measure kept pieces anew")
    parser.add_argument("--develop", action="store_true", help="use no test row of `sroie`")
    options = parser.parse_args()
    kept = KeptRows(RUNS / f"invoices-{cache_key(options.model, options.develop)}.jsonl")
    for name in options.only:
        if options.again or all(each["name"] != name for each in kept.rows):
            with tempfile.TemporaryDirectory() as folder:
                settings = f'[models]\nSMALL_EXEC = "local:{options.model}"'
                (Path(folder) / "lattice.toml").write_text(settings, "utf-8")
                before = sum(os.times()[2:4])
                rows = PIECES[name](Project(Path(folder), options.data, options.develop))
                kept.add({"name": name, "rows": rows, "cpu_seconds": sum(os.times()[2:4]) - before})
    latest = {each["name"]: each for each in kept.rows}
    head = ["piece", "rows", "fields right", "completed", "completed and right"]
    head += ["wrong yet completed", "model calls", "CPU s"]
    print(table(head, [summary(latest[name]) for name in options.only]))


if __name__ == "__main__":
    main()
