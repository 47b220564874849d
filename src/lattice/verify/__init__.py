"""Proves a program safe before it runs. docs/proofs.md says what is proved and what is assumed.

`execution` turns the program into claims about all its runs, `prover` proves them, and for one
that it cannot prove, `counterexamples` looks for a real run that breaks it.

formulas    `logic`; and JSON made of them: `values`, `lists`, `texts`, `schemas`, `unknowns`
execution   `runs` holds what `execution`, `ops`, `nesting`, `reshaping` and `evaluation` find
solving     `prover` puts a `query` to `tableau`, and if that cannot say, to Z3 in `smt`
findings    `verdicts`, `liveness`, `budgets` and `structure`, worded by `explanations` and `fixes`
"""

from collections.abc import Iterator

from lattice.lir.diagnostics import Diagnostic, Report
from lattice.lir.nodes import AgentCall, AgentRun, Guard
from lattice.lir.program import Catalogue, Program
from lattice.verify import structure
from lattice.verify.budgets import Budgets
from lattice.verify.execution import execute
from lattice.verify.liveness import dead_nodes
from lattice.verify.logic import Undecided
from lattice.verify.runs import Claim, Malformed, SymbolicRuns
from lattice.verify.verdicts import ClaimChecker, finding

__all__ = ["verify"]

_STRUCTURE = {
    "cycle": "every run ends",
    "never_runs": "no node is cut off",
    "unset": "every variable is set when it is read",
    "race": "no two writers race",
    "arguments": "all arguments fit",
    "capability": "agents have the capabilities needed",
}


def verify(program: Program, catalogue: Catalogue) -> Report:
    """Prove the program's claims, and report the rest. Several threads may call this at once."""
    if faults := tuple(structure.faults(program.graph, program)):
        return Report(faults)
    try:
        return _prove(program, catalogue)
    except Malformed as fault:
        return Report((Diagnostic("error", "malformed", str(fault), structure.RECOMPILE),))
    except (Undecided, RecursionError) as error:
        reason = error if isinstance(error, Undecided) else "its values pass through too many steps"
        message, fix = f"nothing could be proved: {reason}", "split it into smaller workflows"
        return Report((Diagnostic("error", "too_large", message, fix, verdict="unknown"),))


def _prove(program: Program, catalogue: Catalogue) -> Report:
    root = execute(SymbolicRuns(program))
    checker, claims = ClaimChecker(root), dict[object, list[Claim]]()
    for claim in root.claims:
        claims.setdefault(claim.key, []).append(claim)
    unproved_claims = [
        unproved for copies in claims.values() if (unproved := checker.find_unproved(copies))
    ]
    findings = [*map(finding, unproved_claims), *structure.missing_capabilities(program)]
    findings += dead_nodes([root], {each.node for each in findings if each.severity == "error"})
    worst_case, costs = Budgets(root, catalogue, checker).check()
    open_policies = {
        each.claim.subject.policy
        for each in unproved_claims
        if isinstance(each.claim.subject, Guard)
    }
    findings += [*_proved(program, findings, open_policies), *costs, *_assumptions(program)]
    order = ("error", "warning", "info")
    return Report(tuple(sorted(findings, key=lambda each: order.index(each.severity))), worst_case)


def _proved(
    program: Program, findings: list[Diagnostic], open_policies: set[str]
) -> Iterator[Diagnostic]:
    agents = {path for path, node in program.graph.walk() if isinstance(node, AgentRun)}
    reported = {each.code for each in findings}
    reported |= set() if program.agents else {"capability"}
    holds = ", ".join(text for code, text in _STRUCTURE.items() if code not in reported)
    yield Diagnostic("info", "structure", f"proved: {holds}", verdict="proved")
    rules = {
        guard.policy: guard.require.text
        for _, node in program.graph.walk()
        for guard in node.guards
    }
    tested = {
        guard.policy
        for path, node in program.graph.walk()
        for guard in node.guards
        if any(path.startswith(f"{agent}/") for agent in agents)
    }
    for name, rule in rules.items():
        if name not in open_policies:
            message = f"proved: policy `{name}` holds in every run (`{rule}`)"
            message += "; an agent tests it before each call" if name in tested else ""
            yield Diagnostic("info", "policy", message, verdict="proved")


def _assumptions(program: Program) -> Iterator[Diagnostic]:
    called = (node for _, node in program.graph.walk() if isinstance(node, AgentCall))
    for name in sorted({node.agent for node in called}):
        message = (
            f"assumed: the agent `{name}` keeps to the cost, effect and capabilities that it "
            "declares. Policies do not see the calls that its own code makes"
        )
        yield Diagnostic("info", "assumption", message)
    if program.tools:
        message = "assumed: each tool does what its name, effect and cost declare, and no more"
        yield Diagnostic("info", "assumption", message)
