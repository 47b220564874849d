"""Labels that turn on judgement, through the `lattice` command, with no settings.

    python -m benchmarks.judgement DATA [--only probe] [--seconds 300] [--develop]

Finished rows are kept under benchmarks/runs/, so the same command carries on after a stop.
"""

import json
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks import recorded
from benchmarks.common import RUNS, KeptRows, Row, add_time_limit, parser_for, share, table
from benchmarks.judgement.tickets import PURPOSE, URGENCY
from benchmarks.learned.__main__ import Project, draw
from lattice.lir.ladder import DEFAULT_MIN_CONFIDENCE

ROWS_A_COMMAND = 26


class Task(NamedTuple):
    node: Row
    examples: list[Row]
    rows: list[tuple[str, str]]
    model: str
    """Its line in lattice.toml."""


def tasks(project: Project, model: str, hosted: str, seed: int) -> dict[str, Task]:
    """List the tasks. A `hosted` model has no state to probe, so the embedding head answers."""
    test = project.rows("goemotions", "test")
    each = min(Counter(row["expected"]["label"] for row in test).values())
    rows = [(row["input"]["text"], row["expected"]["label"]) for row in draw(test, 0, each)[0]]
    drawn = draw(project.rows("goemotions", "train"), seed)[0]
    examples = [row | {"expected": row["expected"]["label"]} for row in drawn]
    emotion = {
        "instruction": "Name the emotion of this Reddit comment.",
        "labels": project.task("goemotions")["labels"],
    }
    embedded = f"SMALL_EXEC = {json.dumps(f'local:{model}')}"

    def tickets(instruction: str, texts: dict[str, list[str]]) -> Task:
        labelled = [(text, label) for label in texts for text in texts[label]]
        return Task({"instruction": instruction, "labels": list(texts)}, [], labelled, embedded)

    return {
        "embedding": Task(emotion | {"min_confidence": 0}, examples, rows, hosted),
        "probe": Task(emotion, examples, rows, embedded),
        "urgency": tickets("Is this ticket urgent?", URGENCY),
        "purpose": tickets("What kind of ticket is this?", PURPOSE),
    }


def run(project: Project, task: Task, rows: list[tuple[str, str]]) -> list[Row]:
    """Run the rows, and return each one's guess, whether or not it was sure."""
    node = {"op": "LLM_CLASSIFY", "input": "$in.text", "out": "$vars.answer", **task.node}
    node |= {"examples": project.write("examples.jsonl", task.examples)} if task.examples else {}
    flow = {
        "lattice": 1,
        "name": "bench",
        "input": {
            "type": "object",
            "required": ["text"],
            "properties": {"text": {"type": "string"}},
        },
        "nodes": {"answer": node, "end": {"op": "PACK", "value": 1}},
        "edges": [{"from": "answer", "to": "end", "outcome": ["ok", "unsure"]}],
        "output": {
            "label": "$vars.answer ?? $ctx.nodes.answer.candidate",
            "confidence": "$ctx.nodes.answer.confidence",
        },
    }
    (project.folder / "flow.json").write_text(json.dumps(flow), "utf-8")
    (project.folder / "lattice.toml").write_text(f"[models]\n{task.model}", "utf-8")
    runs, _ = project.run([{"input": {"text": text}} for text, _ in rows])
    return [
        {"text": text, "expected": label, **done["output"]}
        for (text, label), done in zip(rows, runs, strict=True)
    ]


def figures(name: str, rows: list[Row]) -> list[object]:
    right = [row["label"] == row["expected"] for row in rows]
    completed = [row["confidence"] >= DEFAULT_MIN_CONFIDENCE for row in rows]
    wrong = sum(done and not hit for done, hit in zip(completed, right, strict=True))
    confidence = sum(row["confidence"] for row in rows) / len(rows)
    counts = (f"{count} ({count / len(rows):.0%})" for count in (sum(completed), wrong))
    return [name, len(rows), share(right, 1), f"{confidence:.2f}", *counts]


def main() -> None:
    parser = parser_for(__doc__, data=True, model=True)
    parser.add_argument("--only", nargs="+", help="embedding, probe, urgency or purpose")
    parser.add_argument("--develop", action="store_true", help="score on rows held out of train")
    parser.add_argument("--draw", type=int, default=0, help="which draw of examples to use")
    add_time_limit(parser)
    options = parser.parse_args()
    stop_at, lines = time.monotonic() + options.seconds, []
    with tempfile.TemporaryDirectory() as folder, recorded.serve([]) as server:
        project = Project(Path(folder), options.data, options.develop)
        hosted = recorded.config(server, "SMALL_EXEC")
        for name, task in tasks(project, options.model, hosted, options.draw).items():
            split = "develop" if options.develop else "test"
            kept = KeptRows(RUNS / f"judgement-{name}-{split}-{options.draw}.jsonl")
            is_wanted = name in (options.only or [name])
            while is_wanted and len(kept.rows) < len(task.rows) and time.monotonic() < stop_at:
                for row in run(project, task, task.rows[len(kept.rows) :][:ROWS_A_COMMAND]):
                    kept.add(row)
            lines += [figures(name, kept.rows)] if len(kept.rows) == len(task.rows) else []
    head = ["task", "rows", "right", "mean confidence", "completed", "wrong yet completed"]
    print(table(head, lines))


if __name__ == "__main__":
    main()
