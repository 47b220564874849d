"""Measures teaching through the commands, with the true labels standing in for the person.

    python -m benchmarks.teaching DATA [large banking77 clinc150 gates]

A task's train rows are the export, and its test rows are scored. Each figure is one draw.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

_ROUNDS = {
    "banking77": ((77, 150, 225, 300), (420, 540, 660, 770)),
    "clinc150": ((150, 225, 300), (540, 780, 1020, 1260, 1500)),
}
"""The number of answers after each round. The last of each group is scored."""
_DEFAULT_CONFIDENCE = 0.8
_TUNING_ROWS = 1000

Rows = dict[str, str]


class Project:
    """A folder with one classifier, which the commands are run in."""

    def __init__(self, data: Path, task: str, folder: Path) -> None:
        self.folder, self.task = folder, task
        self.train, self.test = (_rows(data / task / f"{each}.jsonl") for each in ("train", "test"))
        self.answers: Rows = {}
        self.write("export.jsonl", ({"text": text} for text in self.train))
        self.write_labelled("examples.jsonl", {})
        self.write_workflow(self.train)

    def write(self, name: str, rows: Iterable[object]) -> None:
        (self.folder / name).write_text("".join(json.dumps(each) + "\n" for each in rows))

    def write_labelled(self, name: str, rows: Rows) -> None:
        self.write(
            name, ({"input": {"text": t}, "expected": {"label": a}} for t, a in rows.items())
        )

    def write_workflow(self, unlabelled: Iterable[str], **keys: object) -> None:
        self.write("unlabelled.jsonl", ({"input": text} for text in unlabelled))
        node = {
            "op": "LLM_CLASSIFY",
            "input": "$in.text",
            "labels": sorted(set(self.train.values())),
            "examples": "examples.jsonl",
            "unlabelled": "unlabelled.jsonl",
            "out": "$vars.label",
        }
        text = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}
        flow = {"lattice": 1, "name": self.task, "input": text, "nodes": {"label": node | keys}}
        self.write("flow.json", [flow | {"output": {"label": "$vars.label"}}])

    def lattice(self, *args: object) -> list[Any]:
        command = [sys.executable, "-m", "lattice.cli", *map(str, args), "--json"]
        environment = os.environ | {"LATTICE_HOME": str(self.folder / ".lattice")}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, check=False
        )
        return [json.loads(line) for line in done.stdout.splitlines()]

    def teach(self, total: int) -> None:
        """Answer the rows that `teach` chooses, until there are this many answers."""
        wanted = total - len(self.answers)
        for row in self.lattice("teach", "flow.json", "--input", "export.jsonl", "--rows", wanted):
            self.answers[row["input"]["text"]] = self.train[row["input"]["text"]]
        self.write_labelled("examples.jsonl", self.answers)

    def score(self, name: str, unlabelled: Iterable[str], **keys: object) -> None:
        """Print the accuracy of every answer, and what the default threshold would complete."""
        self.write_workflow(unlabelled, min_confidence=0, **keys)
        flow = json.loads((self.folder / "flow.json").read_text())
        flow["output"]["confidence"] = "$ctx.nodes.label.confidence"
        self.write("flow.json", [flow])
        self.write("test.jsonl", ({"text": text} for text in self.test))
        runs = self.lattice("run", "flow.json", "--input", "test.jsonl", "--dry-run")
        answers = [
            (run["output"]["label"] == truth, run["output"]["confidence"] >= _DEFAULT_CONFIDENCE)
            for run, truth in zip(runs, self.test.values(), strict=True)
        ]
        counts = {
            "right": sum(is_right for is_right, _ in answers),
            "completed": sum(is_sure for _, is_sure in answers),
            "wrong yet completed": answers.count((False, True)),
        }
        shares = ", ".join(f"{count / len(answers):.1%} {what}" for what, count in counts.items())
        print(f"{self.task}, {name}: {shares}", flush=True)


def _rows(file: Path) -> Rows:
    rows = map(json.loads, file.read_text().splitlines())
    pairs = ((each["input"]["text"], each["expected"]["label"]) for each in rows)
    return {text: label for text, label in pairs if label != "oos"}


def chosen(project: Project) -> None:
    if project.task == "banking77":
        project.score("no answers", project.train)
    for rounds in _ROUNDS[project.task]:
        for total in rounds:
            project.teach(total)
        project.score(f"{len(project.answers)} chosen answers", project.train)
    if project.task == "banking77":
        guarantee(project)


def guarantee(project: Project) -> None:
    """Tune on some of the test rows, and score the rest: the train rows left are the easy ones."""
    rows = list(project.test.items())
    project.write_workflow(project.train)
    project.write_labelled("tuning.jsonl", dict(rows[:_TUNING_ROWS]))
    project.write_labelled("rest.jsonl", dict(rows[_TUNING_ROWS:]))
    project.lattice("tune", "flow.json", "tuning.jsonl", "--max-error", 0.05)
    (figures,) = project.lattice("eval", "flow.json", "rest.jsonl")
    plain = {key: each for key, each in figures.items() if isinstance(each, int | float)}
    print("banking77, under a 5% guarantee:", plain, flush=True)


def gates(data: Path, folder: Path) -> None:
    project = Project(data, "banking77", folder)
    project.score("no answers, no unlabelled rows", [])
    project.score("no answers, 300 unlabelled rows", list(project.train)[:300])
    project = Project(data, "goemotions", folder)
    project.write_labelled("examples.jsonl", dict(list(project.train.items())[:70]))
    no_probe = {"instruction": "$in.text"}  # A probe needs a fixed instruction.
    project.score("70 answers, no unlabelled rows", [], **no_probe)
    project.score("70 answers, unlabelled rows", project.train, **no_probe)


def _large_export(data: Path, folder: Path, count: int) -> Project:
    """Repeat Banking77's train rows under new ticket numbers, with 770 of them as examples."""
    project = Project(data, "banking77", folder)
    rows = list(project.train.items())
    project.write_labelled("examples.jsonl", dict(rows[:770]))
    project.train = {f"{rows[n % len(rows)][0]} #{n}": rows[n % len(rows)][1] for n in range(count)}
    project.write("export.jsonl", ({"text": text} for text in project.train))
    return project


def large(data: Path, folder: Path) -> None:
    """Print the memory of a fit on 100,000 rows, and the time from an answer to the next row."""
    project = _large_export(data, folder, 100_000)
    project.write_workflow(project.train)
    project.lattice("run", "flow.json", "--input", '{"text": "Where is my card?"}')
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"100,000 rows: {used.ru_maxrss / 1e6:.2f} GB, {used.ru_utime:.0f} CPU s", flush=True)
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-m", "lattice.cli", "teach", "flow.json", "--input", "export.jsonl"]
    with subprocess.Popen(
        [*command, "--rows", "21"], cwd=folder, stdin=terminal, stderr=subprocess.PIPE, text=True
    ) as process:
        asked = []
        for line in process.stderr or ():
            if line.startswith("["):
                asked.append(time.perf_counter())
                os.write(keyboard, b"1\n")
    waits = [later - earlier for earlier, later in pairwise(asked)]
    print(f"the next question: {median(waits):.2f} s, and at most {max(waits):.2f} s")


def main() -> None:
    data, *parts = sys.argv[1:]
    for part in parts or ["large", *_ROUNDS, "gates"]:
        with tempfile.TemporaryDirectory() as name:
            if part in _ROUNDS:
                chosen(Project(Path(data), part, Path(name)))
            else:
                {"gates": gates, "large": large}[part](Path(data), Path(name))


if __name__ == "__main__":
    main()
