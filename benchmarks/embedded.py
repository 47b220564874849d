"""Rows a minute on the default embedded model: this tree, beside an earlier commit."""

import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.resources import files
from itertools import islice
from pathlib import Path

from benchmarks.common import parser_for, read_rows

ROOT = Path(__file__).parents[1]
TEMPLATE = Path(str(files("lattice") / "templates/triage"))
EXAMPLES = 770
"""Of the training rows. Those that are answered come after them."""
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


def public_set(folder, name, options):
    """Set up one node with no head on a public set. Labels get examples, and fields get none."""

    def rows(split, start, count):
        return list(islice(read_rows(options.data / name / f"{split}.jsonl"), start, start + count))

    about = json.loads((options.data / name / "task.json").read_bytes())
    examples = rows("train", 0, EXAMPLES)
    skip = EXAMPLES if options.split == "train" else 0
    asked = rows(options.split, skip, options.rows)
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
        "output": {"label": "$vars.answer"} if "labels" in about else "$vars.answer",
    }
    (folder / "workflow.yaml").write_text(json.dumps(workflow), "utf-8")
    shutil.copy(TEMPLATE / "lattice.toml", folder)
    texts = [row["input"]["text"] for row in asked]
    return examples[0]["input"]["text"], texts, [row["expected"] for row in asked]


TASKS = {"init": triage, "banking77": public_set, "snips_get_weather": public_set}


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


def compare(task, trees, options, folder):
    first, texts, expected = TASKS[task](folder, task, options)
    write_lines(folder / "first.jsonl", [{"text": first}])
    write_lines(folder / "rows.jsonl", [{"text": text} for text in texts])
    earlier, count = None, len(texts)
    for tree, source in trees.items():
        took = measured(source, folder)
        outputs = took["outputs"]
        same = earlier and sum(a == b for a, b in zip(earlier, outputs, strict=True))
        cells = [
            task,
            tree,
            count,
            f"{60 * count / took['wall']:.1f}",
            f"{took['cpu'] / count:.2f}",
        ]
        cells += [f"{took[each] / count:.1f}" for each in ("requests", "passes", "tokens")]
        cells += [f"{f1(outputs, expected):.2f}" if expected else "", "" if same is None else same]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
        earlier = earlier or outputs


def main():
    parser = parser_for(__doc__, data=True)
    parser.add_argument("--before", help="a commit, or a folder with a `lattice` package")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--rows", type=int, default=12)
    options = parser.parse_args()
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
            compare(task, trees, options, folder)


if __name__ == "__main__":
    main()
