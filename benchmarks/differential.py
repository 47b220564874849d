"""Sets the verifier against the interpreter, over random workflows.

    python -m benchmarks.differential [--programs 2000] [--runs 20] [--first-seed 0]

Each workflow is compiled, verified, and run against adversaries. Whatever goes wrong in a run
must have been reported for that node, even in a workflow that was refused for something else.
Each counterexample is then run, and must break the rule that it names.
"""

import argparse
import json
import sys
import time
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from itertools import combinations, count, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks import hostile
from benchmarks.hostile import MODEL_MARK, Trace, node_path
from benchmarks.random_workflows import CATALOGUE, FINANCE, LIMIT, random_workflow
from lattice.compiler import Workflow, link
from lattice.contracts.effects import AskPerson, CallTool, Returned
from lattice.lir.diagnostics import Diagnostic, Report
from lattice.lir.nodes import Graph
from lattice.lir.program import Program
from lattice.tables import read_examples
from lattice.verify import verify

_CODES = {"policy": "policy", "invalid_arguments": "arguments", "invalid_input": "arguments"}
_SCHEDULES = 5


@dataclass
class Tally:
    """The counts of programs and runs, and the disagreements that were found."""

    counts: Counter = field(default_factory=Counter)
    unsound: list[str] = field(default_factory=list)
    not_reproduced: list[str] = field(default_factory=list)
    cut_short: list[str] = field(default_factory=list)
    """Not reproduced either: as the counterexample warned, another step failed first."""
    unknown: list[str] = field(default_factory=list)


def programs(first_seed: int = 0) -> Iterator[tuple[int, Program]]:
    """Yield the random workflows that compile, each with its seed."""
    for seed in count(first_seed):
        with TemporaryDirectory() as folder:
            for name, workflow in random_workflow(seed).items():
                Path(folder, name).write_text(json.dumps(workflow))
            workflow = Workflow.load(Path(folder, "main.json"))
            program = link(workflow, CATALOGUE, read_examples=read_examples).program
        if program is not None:
            yield seed, program


def compare(how_many: int, runs: int, first_seed: int = 0, verifier=verify) -> Tally:
    tally = Tally()
    for seed, program in islice(programs(first_seed), how_many):
        report, random = verifier(program, CATALOGUE), Random(seed)
        tally.counts["programs"] += 1
        tally.counts["proved safe"] += report.is_safe
        tally.counts["with an unknown"] += any(f.verdict == "unknown" for f in report.findings)
        for _ in range(runs):
            trace = hostile.run(program, CATALOGUE, hostile.Adversary(program, random), random)
            tally.counts["runs"] += 1
            tally.counts["runs that completed"] += trace.endings[""]["ending"] == "ok"
            tally.counts["runs that broke a rule"] += bool(breaches(program, trace))
            tally.unsound += [f"seed {seed}: {each}" for each in surprises(program, report, trace)]
        for finding in report.findings:
            name = f"seed {seed}: {finding.code} at {finding.node}"
            tally.unknown += [name] if finding.verdict == "unknown" else []
            tally.counts["findings"] += finding.severity != "info"
            if finding.counterexample:
                tally.counts["counterexamples"] += 1
                tally.counts[f"counterexamples: {finding.code}"] += 1
                if not reproduces(program, CATALOGUE, finding):
                    is_foretold = finding.counterexample["another_step_fails"]
                    (tally.cut_short if is_foretold else tally.not_reproduced).append(name)
    return tally


def breaches(
    program: Program, trace: Trace, spared: Set[str] = frozenset()
) -> set[tuple[str, str]]:
    """Return the verifier's code and the step for each thing that went wrong in a run.

    The `spared` steps used no approval.
    """
    found = set()
    for step, end in trace.endings.items():
        message = end.get("message") or ""
        place = step if end.get("step") is None else end["step"]
        if code := "unset" if " is not set" in message else _CODES.get(end.get("code")):
            found.add((code, place))
    by_path = dict(program.graph.walk())
    wrote = [step for step, end in trace.endings.items() if end["ending"] == "ok"]
    for one, other in combinations((step for step in wrote if step and step[-1] != "]"), 2):
        scope, nodes = one.rpartition("/")[0], [by_path[node_path(s)] for s in (one, other)]
        if scope == other.rpartition("/")[0] and nodes[0].out and nodes[0].out == nodes[1].out:
            graph = by_path[node_path(scope)].body if scope else program.graph
            if not _leads_to(graph, nodes[0].id, nodes[1].id):
                is_later = graph.nodes.index(nodes[1]) > graph.nodes.index(nodes[0])
                found.add(("race", other if is_later else one))
    started = {step for step, end in trace.endings.items() if end["ending"] != "skipped"} - spared
    for step, _ in _approvals(trace):
        scope = step[: step.rfind("/") + 1]
        calls = [scope + permit.node for permit in by_path[node_path(step)].permits]
        found |= {("shared_approval", call) for call in [c for c in calls if c in started][1:]}
    return found


def surprises(program: Program, report: Report, trace: Trace) -> Iterator[str]:
    """Yield what happened in the run although the verifier had ruled it out."""
    reported = {
        (_rule(each), each.node or "") for each in report.findings if each.severity != "info"
    }
    aided = {step for step, verdicts in _payments(program, trace, []) if not all(verdicts.values())}
    for code, step in breaches(program, trace, trace.endings.keys() - aided):
        if (code, node_path(step)) not in reported:
            yield f"{code} at `{step}`"
    dead = {f.node for f in report.findings if (f.code, f.verdict) == ("never_runs", "refuted")}
    for step, end in trace.endings.items():
        if end["ending"] != "skipped" and node_path(step) in dead:
            yield f"`{step}` ran"
    worst = report.worst_case
    if worst and (trace.nanos > worst.nanos or trace.tokens > worst.tokens):
        yield f"spent {trace.nanos} nanos and {trace.tokens} tokens, above {worst}"
    for step, verdicts in _payments(program, trace, list(_approvals(trace))):
        yield from (
            f"`{step}` paid against `{name}`" for name, kept in verdicts.items() if not kept
        )


def _rule(finding: Diagnostic) -> str:
    return "policy" if finding.code == "unseen_arguments" else finding.code


def _payments(
    program: Program, trace: Trace, approvals: list[tuple[str, AskPerson]]
) -> Iterator[tuple[str, dict[str, bool]]]:
    """Judge each payment by the effects that were seen, without using the guards' own terms."""
    by_path, looked_up = dict(program.graph.walk()), False
    callers: dict[str, set[str]] = {}
    for step, effect, result in trace.effects:
        if not isinstance(effect, CallTool):
            continue
        callers.setdefault(effect.name, set()).add(step)
        looked_up |= effect.name == "lookup" and isinstance(result, Returned)
        if effect.name != "pay":
            continue
        assignments = [
            request.assignment
            for asked, request in approvals
            if asked.rpartition("/")[0] == step.rpartition("/")[0]
            and {"tool": "pay", "args": effect.args} in request.context.permits
        ]
        approved = bool(assignments)
        by_finance = any(a and {a.assignee, *a.among} & {*FINANCE} for a in assignments)
        allowed = {
            "finance": by_finance,
            "limit-or-finance": effect.args["amount"] <= LIMIT or by_finance,
            "limit": effect.args["amount"] <= LIMIT,
            "limit-or-approval": effect.args["amount"] <= LIMIT or approved,
            "approval": approved,
            "seen": MODEL_MARK not in effect.args["iban"] or approved,
            "looked-up": looked_up,
            "not-looked-up": "lookup" not in callers or effect.args["amount"] < 50,
            "paid-once": callers["pay"] == {step},
            "large-paid-alone": callers["pay"] == {step} or effect.args["amount"] < 50,
        }
        guards = by_path[node_path(step)].guards
        yield step, {guard.policy: allowed[guard.policy] for guard in guards}


def reproduces(program, catalogue, finding: Diagnostic) -> bool:
    """Say whether a counterexample breaks its rule under one of a few schedules.

    For a budget, the run must take the path that was billed.
    """
    example = finding.counterexample
    for schedule in range(_SCHEDULES):
        trace = hostile.run(program, catalogue, hostile.Script(example), Random(schedule))
        if finding.code == "budget":
            asked = {step for step, _, _ in trace.effects}
            paid = (
                s for s, a in example["answers"].items() if a["op"].startswith(("LLM", "AGENT"))
            )
            if all(step in asked or step in trace.endings for step in paid):
                return True
        elif (_rule(finding), example["step"]) in breaches(program, trace):
            return True
    return False


def _approvals(trace: Trace) -> Iterator[tuple[str, AskPerson]]:
    for step, effect, result in trace.effects:
        is_answer = isinstance(effect, AskPerson) and isinstance(result, Returned)
        if is_answer and effect.context.permits and result.value["approved"]:
            yield step, effect


def _leads_to(graph: Graph, source: str, target: str) -> bool:
    return source == target or any(_leads_to(graph, n, target) for n in graph.outgoing[source])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--programs", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=20, help="against each program")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    tally = compare(options.programs, options.runs, options.first_seed)
    for name, number in sorted(tally.counts.items()):
        print(f"{name:36} {number:7,}")
    for name in ("unsound", "not_reproduced", "cut_short", "unknown"):
        print(f"{name.replace('_', ' '):36} {len(cases := getattr(tally, name)):7,}")
        print(*(f"  {case}\n" for case in list(dict.fromkeys(cases))[:12]), sep="", end="")
    print(f"{'CPU seconds':36} {time.process_time():7.0f}")
    return 1 if tally.unsound else 0


if __name__ == "__main__":
    sys.exit(main())
