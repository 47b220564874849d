"""Times the verifier on workflows of several sizes and shapes, with Z3 already loaded.

    python -m benchmarks.verifier

Beside it, in the same run: compiling the same workflow, and the plain way to use a solver, which
is to put each claim and each node's reachability to Z3 with its whole context.
"""

import gc
import json
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.random_workflows import CATALOGUE, CLAIM, INPUT, RULES
from lattice.compiler import Workflow, link
from lattice.tables import read_examples
from lattice.verify import smt, verify
from lattice.verify.execution import execute
from lattice.verify.query import SatQuery
from lattice.verify.runs import SymbolicRuns

LARGEST_FOR_PLAIN_Z3 = 200


def plan(size):
    """Build a chain of agent steps under a budget."""
    nodes = {"s0": {"op": "AGENT", "agent": "clerk", "task": "Begin.", "out": "$vars.s0"}}
    for n in range(1, size):
        task = f"Go on from {{{{ $vars.s{n - 1} }}}}"
        nodes[f"s{n}"] = nodes["s0"] | {"task": task, "out": f"$vars.s{n}", "after": [f"s{n - 1}"]}
    return {"nodes": nodes, "output": f"$vars.s{size - 1}", "budget": {"usd": size}}


def payments(size, small="{claim}.amount <= 100", large="{claim}.amount > 100"):
    """Build a chain of payments, each read by a model and, if large, approved by a person."""
    nodes, edges = {}, []
    for n in range(size // 4):
        claim, read, ask, pay, done = f"$vars.c{n}", f"read{n}", f"ask{n}", f"pay{n}", f"done{n}"
        nodes[read] = {"op": "LLM_EXTRACT", "input": "$in.iban", "schema": CLAIM, "out": claim}
        nodes[ask] = {"op": "HUMAN", "ask": "Pay?", "out": f"$vars.a{n}"}
        args = {"amount": f"{claim}.amount", "iban": "$in.iban"}
        nodes[pay] = {"op": "TOOL_CALL", "tool": "pay", "args": args, "join": "any"}
        nodes[done] = {"op": "PACK", "value": f"{claim}.amount", "join": "any"}
        edges += [
            {"from": read, "to": pay, "when": small.format(claim=claim)},
            {"from": read, "to": ask, "when": large.format(claim=claim)},
            {"from": ask, "to": pay, "when": f"$vars.a{n}.approved"},
            {"from": ask, "to": done, "when": f"not $vars.a{n}.approved"},
            {"from": pay, "to": done},
        ] + [{"from": f"done{n - 1}", "to": read}] * (n > 0)
    rules = {name: RULES[name] for name in ("limit-or-approval", "seen")}
    policies = [{"name": name, "tool": "pay", "require": rule} for name, rule in rules.items()]
    budget = {"usd": size}
    return {"nodes": nodes, "edges": edges, "policies": policies, "budget": budget, "output": True}


def payments_with_fees(size):
    """Build payments that each add one shared input to the amount, so every proof needs Z3."""
    total = "{claim}.amount + $in.amount"
    return payments(size, f"{total} <= 100", f"{total} > 100")


def switch(size):
    """Build a SWITCH with a case for each label, all of which write the same variable."""
    labels = [f"label{n}" for n in range(size - 3)]
    write = {"op": "LLM_WRITE", "input": "$in.iban", "max_words": 50, "out": "$vars.reply"}
    nodes = {
        "sort": {"op": "LLM_CLASSIFY", "input": "$in.iban", "labels": labels, "out": "$vars.label"},
        "route": {"op": "SWITCH", "value": "$vars.label", "after": ["sort"]},
        **dict.fromkeys(labels, write),
        "end": {"op": "PACK", "value": "$vars.reply", "join": "any", "after": labels},
    }
    edges = [{"from": "route", "to": label, "case": label} for label in labels]
    return {"nodes": nodes, "edges": edges, "output": "$vars.reply"}


def compiled(workflow):
    with TemporaryDirectory() as folder:
        path = Path(folder, "workflow.json")
        path.write_text(json.dumps({"lattice": 1, "name": "timed", "input": INPUT} | workflow))
        linked = link(Workflow.load(path), CATALOGUE, read_examples=read_examples)
    assert linked.program, linked.findings
    return linked.program


def plain_z3(program):
    root = execute(SymbolicRuns(program))
    for claim in root.claims:
        assert smt.solve(SatQuery().add(claim.context, claim.broken)) is None
    for visit in root.visits.values():
        assert smt.solve(SatQuery().add(visit.context)) is not None


def milliseconds(work, *args):
    """Return the median CPU time, over as many repeats as fit in two seconds."""
    times = []
    gc.collect()
    while sum(times) < 2 and len(times) < 200:
        start = time.process_time()
        work(*args)
        times.append(time.process_time() - start)
    return statistics.median(times) * 1000


def proved(program):
    report = verify(program, CATALOGUE)
    assert all(each.severity == "info" for each in report.findings), report


def main():
    plain_z3(compiled(payments(4)))
    print("| workflow | nodes | verify, ms | compile, ms | plain Z3, ms |\n|---|--:|--:|--:|--:|")
    cases = [(plan, 3), (payments, 4)]
    cases += [
        (shape, n) for shape in (plan, payments, payments_with_fees, switch) for n in (200, 2000)
    ]
    for shape, size in cases:
        program = compiled(workflow := shape(size))
        ours, compiling = milliseconds(proved, program), milliseconds(compiled, workflow)
        peer = f"{milliseconds(plain_z3, program):,.1f}" if size <= LARGEST_FOR_PLAIN_Z3 else ""
        name = shape.__name__.replace("_", " ")
        print(f"| {name} | {size:,} | {ours:,.1f} | {compiling:,.1f} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
