"""The learned tier on whole test sets, through the `lattice` command.

    python -m benchmarks.learned DATA [--only cascade clinc150] [--again] [--develop]

Each finished piece is kept under benchmarks/runs/, so the same command carries on after a stop.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks import recorded
from benchmarks.common import RUNS, Row, parser_for, read_rows
from benchmarks.learned.guarantee import over_splits, with_even_errors
from benchmarks.learned.report import report
from tests.support import COMMAND

CALIBRATION_ROWS = 1000
POOL = 5000
LANGUAGES = ["en", "de", "it", "zh", "ar"]
SNIPS = ["snips_book_restaurant", "snips_get_weather", "snips_search_creative_work"]


@dataclass
class Project:
    """A folder with one workflow in it, and the data sets."""

    folder: Path
    data: Path
    develop: bool

    def rows(self, task: str, part: str) -> list[Row]:
        """While developing, the last fifth of `train` stands in for `test`."""
        file = self.data / task / f"{'train' if self.develop else part}.jsonl"
        rows = list(read_rows(file))
        if not self.develop:
            return rows
        return rows[: -len(rows) // 5] if part == "train" else rows[-len(rows) // 5 :]

    def task(self, name: str) -> Row:
        return json.loads((self.data / name / "task.json").read_text("utf-8"))

    def write(self, name: str, rows: list[Row]) -> str:
        lines = (json.dumps({"input": row["input"], "expected": row["expected"]}) for row in rows)
        (self.folder / name).write_text("\n".join(lines), "utf-8")
        return name

    def workflow(self, node: Row, examples: list[Row], output: object) -> None:
        given = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}
        node |= {"input": "$in.text", "examples": self.write("examples.jsonl", examples)}
        nodes = {"answer": node | {"out": "$vars.answer"}}
        flow = {"lattice": 1, "name": "bench", "input": given, "nodes": nodes, "output": output}
        (self.folder / "flow.json").write_text(json.dumps(flow), "utf-8")

    def classifier(
        self, task: str, examples: list[Row], *, is_forced: bool = True, **more: object
    ) -> None:
        node = {"op": "LLM_CLASSIFY", "labels": self.task(task)["labels"], **more}
        node |= {"min_confidence": 0} if is_forced else {}
        output = {"label": "$vars.answer", "confidence": "$ctx.nodes.answer.confidence"}
        bare = [row | {"expected": row["expected"]["label"]} for row in examples]
        self.workflow(node, bare, output)

    def lattice(self, command: str, *args: object) -> tuple[list[Row], str]:
        line = [*COMMAND, command, "flow.json", *map(str, args), "--json"]
        done = subprocess.run(line, cwd=self.folder, capture_output=True, encoding="utf-8")
        if not done.stdout:
            raise SystemExit(f"lattice {command} failed:\n{done.stderr}")
        return [json.loads(each) for each in done.stdout.splitlines()], done.stderr

    def tune(self, rows: list[Row], *args: object) -> Row:
        return self.lattice("tune", self.write("calibration.jsonl", rows), *args)[0][0]

    def evaluate(self, rows: list[Row]) -> Row:
        figures = self.lattice("eval", self.write("test.jsonl", rows))[0][0]
        kept = ("rows", "right", "accuracy", "answered", "answered_accuracy", "f1", "f1_interval")
        labels = figures["fields"].get("label", {}).get("labels", {})
        return {name: figures[name] for name in (*kept, "model_calls")} | {"oos": labels.get("oos")}

    def run(self, rows: list[Row]) -> tuple[list[Row], str]:
        (self.folder / "rows.json").write_text(json.dumps([row["input"] for row in rows]), "utf-8")
        return self.lattice("run", "--input", "rows.json", "--again")


def draw(rows: list[Row], seed: int, each: int = 10) -> tuple[list[Row], list[Row]]:
    """So many examples of each label, and the other rows, shuffled."""
    taken: defaultdict[str, list[Row]] = defaultdict(list)
    rest = []
    for row in random.Random(seed).sample(rows, len(rows)):
        mine = taken[row["expected"]["label"]]
        (mine if len(mine) < each else rest).append(row)
    return [row for mine in taken.values() for row in mine], rest


def with_no_settings(task: str, examples: list[Row], test: list[Row], project: Project) -> Row:
    """An unsure row's candidate is what `min_confidence: 0` gives, so one run measures both."""
    project.classifier(task, examples, is_forced=False)
    completed, forced = [], []
    for run, row in zip(project.run(test)[0], test, strict=True):
        expected = row["expected"]["label"]
        is_right = (run["output"]["label"] if run["output"] else run["candidate"]) == expected
        forced.append((is_right, expected == "oos"))
        completed += [is_right] if run["status"] == "completed" else []
    strays = [is_right for is_right, is_stray in forced if is_stray]
    right = sum(is_right for is_right, _ in forced)
    return {
        "rows": len(test),
        "right": right,
        "accuracy": right / len(test),
        "oos": {"values": len(strays), "recall": fmean(strays)} if strays else None,
        "completed": len(completed),
        "wrong": len(completed) - sum(completed),
    }


def few_examples(task: str, seed: int, project: Project) -> Row:
    examples = draw(project.rows(task, "train"), seed)[0]
    return with_no_settings(task, examples, project.rows(task, "test"), project)


def other_language(task: str, project: Project) -> Row:
    examples = draw(project.rows("xsid_en", "train"), 0)[0]
    return with_no_settings(task, examples, project.rows(task, "test"), project)


def all_examples(project: Project) -> Row:
    project.classifier("banking77", project.rows("banking77", "train"))
    return project.evaluate(project.rows("banking77", "test"))


def cascade(seed: int, project: Project) -> Row:
    calibration, test = (project.rows("banking77_llm", part) for part in ("train", "test"))
    answered = {row["input"]["text"] for row in calibration + test}
    train = [r for r in project.rows("banking77", "train") if r["input"]["text"] not in answered]
    project.classifier("banking77", draw(train, seed)[0], model="MEDIUM_PLAN")
    with recorded.serve(calibration + test) as server:
        models = f"[models]\n{recorded.config(server, 'MEDIUM_PLAN')}"
        (project.folder / "lattice.toml").write_text(models, "utf-8")
        tuned = project.tune(calibration, "--max-escalated", 0.2)
        server.asked.clear()
        figures = project.evaluate(test)
        return figures | {"escalated": len(set(server.asked)) / len(test), "tuned": tuned}


def embedded(model: str, project: Project) -> Row:
    """What tuning makes of the default embedded model, and what finding that out costs."""
    examples, rest = draw(project.rows("banking77", "train"), 0)
    project.classifier("banking77", examples)
    models = f'[models]\nSMALL_EXEC = {{ model = "local:{model}", threads = 1 }}'
    (project.folder / "lattice.toml").write_text(models, "utf-8")
    began = time.monotonic()
    tuned = project.tune(rest[:CALIBRATION_ROWS])
    return tuned | {"model": model, "seconds": time.monotonic() - began}


def none_fits_tuned(seed: int, project: Project) -> Row:
    """The calibration rows hold all the other out-of-scope ones, which makes them about a fifth."""
    examples, rest = draw(project.rows("clinc150", "train"), seed)
    project.classifier("clinc150", examples)
    rest.sort(key=lambda row: row["expected"]["label"] != "oos")
    tuned = project.tune(rest[:CALIBRATION_ROWS], "--max-escalated", 0)
    return project.evaluate(project.rows("clinc150", "test")) | {"tuned": tuned}


def slots(task: str, project: Project) -> Row:
    schema = project.task(task)["schema"]
    node = {"op": "LLM_EXTRACT", "schema": schema, "quote": list(schema["properties"])}
    node["min_confidence"] = 0
    project.workflow(node, project.rows(task, "train")[:200], "$vars.answer")
    return project.evaluate(project.rows(task, "test"))


def guarantee(project: Project) -> Row:
    examples, rest = draw(project.rows("banking77", "train"), 0)
    project.classifier("banking77", examples)

    def answers(rows: list[Row]) -> list[tuple[float, bool]]:
        outputs = zip((run["output"] for run in project.run(rows)[0]), rows, strict=True)
        return [
            (out["confidence"], out["label"] == row["expected"]["label"]) for out, row in outputs
        ]

    return over_splits(answers(rest[:POOL]), answers(project.rows("banking77", "test")))


def drift(task: str, project: Project) -> Row:
    examples, rest = draw(project.rows(task, "train"), 0)
    project.classifier(task, examples)
    tuned = project.tune(rest[:CALIBRATION_ROWS], "--max-error", 0.05)
    test = project.rows(task, "test")
    runs, said = project.run(test)
    pairs = [(run["output"], row) for run, row in zip(runs, test, strict=True) if run["output"]]
    wrong = sum(output["label"] != row["expected"]["label"] for output, row in pairs)
    return {
        "threshold": tuned["guarantee"]["threshold"],
        "answered": len(pairs) / len(test),
        "error": wrong / (len(pairs) or 1),
        "warning": next((line for line in said.splitlines() if "drift at" in line), None),
    }


def pieces(model: str) -> Iterator[tuple[str, Callable[[Project], Row]]]:
    yield from (
        (f"banking77/{seed}", partial(few_examples, "banking77", seed)) for seed in range(5)
    )
    yield "banking77_all", all_examples
    yield from ((f"cascade/{seed}", partial(cascade, seed)) for seed in range(3))
    yield from ((f"clinc150/{n}", partial(few_examples, "clinc150", n)) for n in range(3))
    yield from ((f"xsid/{each}", partial(other_language, f"xsid_{each}")) for each in LANGUAGES)
    yield from ((f"clinc150_tuned/{n}", partial(none_fits_tuned, n)) for n in range(3))
    yield from ((f"snips/{task}", partial(slots, task)) for task in SNIPS)
    yield "guarantee", guarantee
    yield "guarantee/even", lambda _: {"rows": with_even_errors()}
    yield from ((f"drift/{task}", partial(drift, task)) for task in ("banking77", "clinc150"))
    yield "embedded", partial(embedded, model)


def main() -> None:
    parser = parser_for(__doc__, data=True, model=True)
    parser.add_argument("--only", nargs="+", help="rows, such as snips, or pieces: cascade/0")
    parser.add_argument("--again", action="store_true", help="do not reuse finished pieces")
    parser.add_argument("--develop", action="store_true", help="score on rows held out of train")
    options = parser.parse_args()
    kept = RUNS / f"learned{'-develop' * options.develop}.json"
    kept.parent.mkdir(exist_ok=True)
    done = json.loads(kept.read_text("utf-8")) if kept.exists() else {}
    for name, piece in pieces(options.model):
        is_wanted = not options.only or {name, name.partition("/")[0]} & set(options.only)
        if is_wanted and (options.again or name not in done):
            began = time.monotonic()
            with tempfile.TemporaryDirectory() as folder:
                done[name] = piece(Project(Path(folder), options.data, options.develop))
            kept.write_text(json.dumps(done, indent=1), "utf-8")
            print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(report(done))


if __name__ == "__main__":
    main()
