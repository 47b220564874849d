"""Rows a minute on the default embedded model: this tree, beside an earlier commit.

The trees take turns on each piece of the rows. Finished pieces are kept under benchmarks/runs/, so
the same command carries on after a stop. Delete a tree's file there after changing its code.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from itertools import islice
from pathlib import Path

from benchmarks.common import RUNS, KeptRows, add_time_limit, parser_for, read_rows
from benchmarks.ladder.report import report
from benchmarks.ladder.tasks import cases

ROOT = Path(__file__).parents[1]
TEMPLATE = Path(str(files("lattice") / "templates/triage"))
EXAMPLES = 770
"""Of the training rows. Those that are answered come after them."""
PIECE = 25
COSTS = ("wall", "cpu", "requests", "passes", "tokens")
HEAD = (
    "| task | tree | rows | rows a minute | CPU s a row | requests | passes | tokens | right"
    " | same answers |\n|---|---|--:|--:|--:|--:|--:|--:|--:|--:|"
)


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")


def triage(folder, *_):
    """Set up the workflow of `lattice init`, on its own tickets."""
    shutil.copytree(TEMPLATE, folder, dirs_exist_ok=True)
    with (folder / "tickets.csv").open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    return "Was A-1000 really $5.00?", texts, None


def first_row(options):
    return EXAMPLES if options.split == "train" else 0


def public_set(folder, name, options):
    """Set up one node with no head on a public set. Labels get examples, and fields get none."""

    def rows(split, start, count):
        return list(islice(read_rows(options.data / name / f"{split}.jsonl"), start, start + count))

    about = json.loads((options.data / name / "task.json").read_bytes())
    examples = rows("train", 0, EXAMPLES)
    asked = rows(options.split, first_row(options), options.rows)
    node = {"input": "$in.text", "instruction": about["description"], "learned": False}
    node["min_confidence"] = 0
    if "labels" in about:
        node |= {"op": "LLM_CLASSIFY", "labels": about["labels"], "examples": "examples.jsonl"}
        shown = (
            {"input": e["input"]["text"], "expected": e["expected"]["label"]} for e in examples
        )
        write_lines(folder / "examples.jsonl", shown)
    else:
        fields = about["schema"]["properties"]
        node |= {"op": "LLM_EXTRACT", "schema": about["schema"], "quote": list(fields)}
    workflow = {
        "lattice": 1,
        "name": name,
        "input": {
            "type": "object",
            "required": ["text"],
            "properties": {"text": {"type": "string"}},
        },
        "nodes": {"ask": node | {"out": "$vars.answer"}},
        "output": {
            "answer": {"label": "$vars.answer"} if "labels" in about else "$vars.answer",
            "confidence": "$ctx.nodes.ask.confidence",
        },
    }
    (folder / "workflow.yaml").write_text(json.dumps(workflow), "utf-8")
    shutil.copy(TEMPLATE / "lattice.toml", folder)
    texts = [row["input"]["text"] for row in asked]
    return examples[0]["input"]["text"], texts, [row["expected"] for row in asked]


TASKS = ["init", "banking77", "snips_get_weather", "snips_search_creative_work"]


def f1(outputs, expected):
    """Return F1 over pairs of field and value. For labels, it is the share that are right."""
    given, wanted = (
        {(n, *pair) for n, row in enumerate(rows) for pair in row.items() if pair[1] is not None}
        for rows in (outputs, expected)
    )
    return 2 * len(given & wanted) / (len(given) + len(wanted))


def measured(source, folder):
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"PYTHONPATH": str(source), "LATTICE_HOME": home}
        command = [sys.executable, "-m", "benchmarks.embedded_batch", str(folder)]
        return json.loads(subprocess.check_output(command, cwd=ROOT, env=env))


def pieces(task, trees, options, folder):
    """Measure the pieces that are not kept yet. Return each tree's, and the expected answers."""
    first, texts, expected = (triage if task == "init" else public_set)(folder, task, options)
    write_lines(folder / "first.jsonl", [{"text": first}])
    names = {"before": f"before-{Path(options.before or '').name}", "after": "after"}
    kept = {
        tree: KeptRows(RUNS / f"embedded/{options.split}-{task}-{names[tree]}.jsonl")
        for tree in trees
    }
    found = {tree: [] for tree in trees}
    for start in range(0, len(texts), PIECE):
        piece = texts[start : start + PIECE]
        write_lines(folder / "rows.jsonl", [{"text": text} for text in piece])
        for tree, source in trees.items():
            took = next((each for each in kept[tree].rows if each["texts"] == piece), None)
            if not took and time.monotonic() > options.deadline:
                sys.exit("Out of time: run the same command again.")
            found[tree].append(took or kept[tree].add(measured(source, folder) | {"texts": piece}))
    return found, expected


def compare(task, trees, options, folder):
    """Print a line for each tree. Return a slot task's answers, for the ladder's report."""
    found, expected = pieces(task, trees, options, folder)
    earlier, answered = None, {}
    for tree, taken in found.items():
        outputs = [output for each in taken for output in each["outputs"]]
        answers = [each["answer"] for each in outputs] if expected else outputs
        count = len(answers)
        mean = {cost: sum(each[cost] for each in taken) / count for cost in COSTS}
        same = earlier and sum(a == b for a, b in zip(earlier, answers, strict=True))
        cells = [task, tree, count, f"{60 / mean['wall']:.1f}", f"{mean['cpu']:.2f}"]
        cells += [f"{mean[each]:.1f}" for each in ("requests", "passes", "tokens")]
        cells += [f"{f1(answers, expected):.2f}" if expected else "", "" if same is None else same]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        earlier = earlier or answers
        if task.startswith("snips"):
            asked = cases(options.data, task, options.split, count, first_row(options))
            costs = {"seconds": mean["wall"], "cpu_seconds": mean["cpu"]}
            rows = [each | costs for each in outputs]
            answered[f"{task}, {tree}", "lattice"] = list(zip(asked, rows, strict=True))
    return answered


def main():
    parser = parser_for(__doc__, data=True)
    parser.add_argument("--before", help="a commit, or a folder with a `lattice` package")
    parser.add_argument("--tasks", nargs="+", default=TASKS)
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--rows", type=int, default=12)
    add_time_limit(parser)
    options = parser.parse_args()
    options.deadline, answered = time.monotonic() + options.seconds, {}
    print(HEAD)
    with tempfile.TemporaryDirectory() as scratch:
        trees = {}
        if options.before and Path(options.before).is_dir():
            trees["before"] = Path(options.before).resolve()
        elif options.before:
            archive = subprocess.check_output(["git", "archive", options.before, "src"], cwd=ROOT)
            subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
            trees["before"] = Path(scratch, "src")
        trees["after"] = TEMPLATE.parents[2]
        for task in options.tasks:
            (folder := Path(scratch, task)).mkdir()
            answered |= compare(task, trees, options, folder)
    print(f"\n{report(answered)}")


if __name__ == "__main__":
    main()
