"""The tables of docs/benchmarks/learned.md."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

_METHODS = {"lattice": "`--max-error`", "one_start": "one start, at 40%", "naive": "no test"}


def report(done: dict[str, Any]) -> str:
    tables = (_accuracy(done), _with_no_settings(done), _guarantee(done), _drift(done))
    return "\n\n".join(filter(None, map("\n".join, tables)))


def _accuracy(done: dict[str, Any]) -> Iterator[str]:
    def of(row: str) -> list[Any]:
        return [each for name, each in done.items() if name.partition("/")[0] == row]

    yield from ("| task | result |", "| --- | --- |")
    if draws := of("banking77"):
        yield f"| Banking77, 10 examples a label | {_mean([e['accuracy'] for e in draws])} |"
    if whole := done.get("banking77_all"):
        yield f"| Banking77, all of train | {whole['accuracy']:.1%} |"
    if draws := of("cascade"):
        right, asked = (_mean([each[name] for each in draws]) for name in ("accuracy", "escalated"))
        yield f"| 10 a label, escalating to GPT | {right}, with {asked} escalated |"
    for row, how in (("clinc150", "10 examples a label"), ("clinc150_tuned", "the same, tuned")):
        if draws := of(row):
            inside = _mean([_in_scope(each) for each in draws])
            recall = _mean([each["oos"]["recall"] for each in draws])
            yield f"| CLINC150, {how} | in scope {inside}; out of scope {recall} |"
    for name, each in done.items():
        if name.startswith("snips/"):
            low, high = each["f1_interval"]
            result = f"F1 {each['f1']:.3f} ({low:.2f} to {high:.2f})"
            yield f"| {name.removeprefix('snips/')}, 200 examples | {result} |"
    if tuned := done.get("embedded"):
        took = f"{tuned['model_calls']} model calls and {tuned['seconds']:.0f} s"
        model = tuned["model"].rpartition("/")[2]
        yield f"| tuning with {model} | {took}: {tuned['nodes']['answer']['why'][-1]} |"


def _with_no_settings(done: dict[str, Any]) -> Iterator[str]:
    groups: dict[str, list[Any]] = {}
    for name, each in done.items():
        if "completed" in each:
            task = name.replace("/", "_") if name.startswith("xsid") else name.partition("/")[0]
            groups.setdefault(task, []).append(each)
    if groups:
        yield "| task | complete | wrong, of those | right | wrong yet completed | forced |"
        yield "| --- | --- | --- | --- | --- | --- |"
    for task, draws in groups.items():
        names = "rows", "completed", "wrong", "right"
        rows, completed, wrong, right = (sum(each[name] for each in draws) for name in names)
        shares = (
            completed / rows,
            wrong / (completed or 1),
            (completed - wrong) / rows,
            wrong / rows,
        )
        yield f"| {task} | {' | '.join(f'{each:.1%}' for each in (*shares, right / rows))} |"


def _in_scope(figures: Any) -> float:
    strays = figures["oos"]["values"]
    return (figures["right"] - strays * figures["oos"]["recall"]) / (figures["rows"] - strays)


def _mean(shares: list[float]) -> str:
    return f"{fmean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})"


def _guarantee(done: dict[str, Any]) -> Iterator[str]:
    if figures := done.get("guarantee"):
        yield "| calibration rows | threshold | answered | broken, of 200 | answers nothing |"
        yield "| --- | --- | --- | --- | --- |"
        for row in figures["rows"] + done.get("guarantee/even", {}).get("rows", []):
            yield (
                f"| {row['rows']:,} of {row['source']} | {_METHODS[row['method']]} |"
                f" {row['answered']:.1%} | {row['broken']} | {row['nothing']} |"
            )
        yield f"| all of test | the best, in hindsight | {figures['best']:.1%} | | |"


def _drift(done: dict[str, Any]) -> Iterator[str]:
    if rows := {name[6:]: each for name, each in done.items() if name.startswith("drift/")}:
        yield from ("| test set | answered | error | drift warning |", "| --- | --- | --- | --- |")
        for name, each in rows.items():
            said = (
                each["warning"].split(". ")[1].partition(", so")[0] if each["warning"] else "none"
            )
            yield f"| {name} | {each['answered']:.1%} | {each['error']:.1%} | {said} |"
