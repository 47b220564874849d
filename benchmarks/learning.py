"""Learning Banking77 with no human labels, from a large model's recorded answers.

    python -m benchmarks.learning DATA

The texts arrive in batches. Each batch is a `lattice run`, and is followed by `lattice learn`.
The head starts from the labels' names, and the rows that it is unsure of go to the recorded model.
Expected labels are used only to score the results. Finished batches are kept under
benchmarks/runs/, so the same command resumes.
"""

import json
import os
from contextlib import chdir
from pathlib import Path

from typer.testing import CliRunner

from benchmarks.common import RUNS, Row, parser_for, read_rows, share, table
from benchmarks.recorded import config, serve
from lattice.cli import app
from lattice.heads import HEADS_VERSION

LAST_ROWS = 1000
THRESHOLDS = ["default", "0.7"]


def workflow(labels: list[str], threshold: float | None) -> Row:
    node: Row = {"op": "LLM_CLASSIFY", "input": "$in.text", "labels": labels, "out": "$vars.label"}
    node |= {"examples": "examples.jsonl", "learned": True, "model": "MEDIUM_PLAN", "repairs": 0}
    nodes, edges = {"label": node}, []
    if threshold is not None:
        # `min_confidence` would judge the model's answers too, and a recording has no confidence.
        nodes = {
            "head": node | {"model": "SMALL_EXEC", "min_confidence": threshold},
            "teacher": node | {"learned": False},
        }
        edges = [{"from": "head", "to": "teacher", "outcome": "unsure"}]
    text = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}
    graph = {"nodes": nodes, "edges": edges, "output": {"label": "$vars.label ?? null"}}
    return {"lattice": 1, "name": "bank", "input": text} | graph


def lattice(*arguments: str) -> list[Row]:
    said = CliRunner().invoke(app, [*arguments, "--json"], catch_exceptions=False)
    if said.exit_code not in (0, 1) or not said.stdout:
        raise SystemExit(said.stderr)
    return [json.loads(line) for line in said.stdout.splitlines()]


def stream(rows: list[Row], source: Row, batch: int, folder: Path) -> list[Row]:
    """Run and learn batch by batch, and return the runs in the rows' order."""
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["LATTICE_HOME"] = str(folder)
    runs: list[Row] = []
    with chdir(folder), serve(rows) as server:
        Path("lattice.toml").write_text("[models]\n" + config(server, "MEDIUM_PLAN"))
        Path("bank.json").write_text(json.dumps(source))
        for start in range(0, len(rows), batch):
            if not (done := Path(f"runs-{start}.json")).exists():
                if not (given := Path(f"batch-{start}.json")).exists():
                    lattice("learn", "bank.json")
                    inputs = [each["input"] for each in rows[start : start + batch]]
                    given.write_text(json.dumps(inputs))
                done.write_text(json.dumps(lattice("run", "bank.json", "--input", given.name)))
            runs += json.loads(done.read_text())
    return runs


def line(name: str, rows: list[Row], answers: list[str | None], calls: list[int]) -> list[str]:
    right = [each["expected"]["label"] == said for each, said in zip(rows, answers, strict=True)]
    return [
        name,
        share(right, places=1),
        f"{sum(calls):,}",
        f"{1 - sum(calls) / len(rows):.1%}",
        f"{sum(right[-LAST_ROWS:]) / len(right[-LAST_ROWS:]):.1%}",
        f"{1 - sum(calls[-LAST_ROWS:]) / len(calls[-LAST_ROWS:]):.1%}",
    ]


def main() -> None:
    parser = parser_for(__doc__, data=True)
    parser.add_argument("--split", default="test", choices=["train", "test"])
    parser.add_argument("--batch", type=int, default=100)
    parser.add_argument("--thresholds", nargs="+", default=THRESHOLDS, help="numbers, or default")
    options = parser.parse_args()
    folder = options.data / "banking77_llm"
    labels = json.loads((folder / "task.json").read_text())["labels"]
    rows = list(read_rows(folder / f"{options.split}.jsonl"))
    recorded = [each["recorded"]["gpt-label"] for each in rows]
    lines = [line("the recorded model alone", rows, recorded, [1] * len(rows))]
    for name in options.thresholds:
        source = workflow(labels, None if name == "default" else float(name))
        kept = RUNS / "learning" / f"{options.split}-{name}-{options.batch}-heads{HEADS_VERSION}"
        runs = stream(rows, source, options.batch, kept)
        answers = [(each["output"] or {}).get("label") for each in runs]
        lines.append(line(f"threshold {name}", rows, answers, [e["model_calls"] for e in runs]))
    last = f"last {LAST_ROWS:,}"
    head = ["", "accuracy", "calls", "fewer", f"{last}: accuracy", f"{last}: fewer"]
    print(table(head, lines))


if __name__ == "__main__":
    main()
