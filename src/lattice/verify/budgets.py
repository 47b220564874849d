"""Compares the worst-case cost with the workflow's budget and each callee's.

Guarantee: no run passes a budget that is reported as proved.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from lattice.lir import nodes
from lattice.lir.diagnostics import Diagnostic, WorstCase
from lattice.lir.program import Catalogue
from lattice.lir.values import dollars_text
from lattice.verify import explanations, logic
from lattice.verify.cost import Charge, CostBound, Unit, charges
from lattice.verify.logic import ZERO, const, ite
from lattice.verify.runs import Claim, SymbolicScope, Visit
from lattice.verify.verdicts import ClaimChecker

_UNITS: tuple[Unit, ...] = ("nanos", "tokens")
_LINES = 6


def _amount(size: int, unit: Unit) -> str:
    return f"{size:,} tokens" if unit == "tokens" else dollars_text(size)


class Budgets:
    """Computes a program's worst case, and checks each of its budgets against it."""

    def __init__(self, root: SymbolicScope, catalogue: Catalogue, checker: ClaimChecker) -> None:
        program = root.runs.program
        self._root, self._checker = root, checker
        self._charged = {
            path: charges(node, program, catalogue) for path, node in root.graph.walk()
        }
        self._cost_bounds = {unit: CostBound(self._charged, unit) for unit in _UNITS}
        self._worst = {unit: bound.worst(root) for unit, bound in self._cost_bounds.items()}

    def check(self) -> tuple[WorstCase, list[Diagnostic]]:
        findings = [each for limit in self._limits() for each in self._check(limit)]
        unpriced = sorted({each.to for each in self._charges("") if each.nanos is None})
        worst = WorstCase(None if unpriced else self._worst["nanos"], self._worst["tokens"])
        money = f"{_amount(self._worst['nanos'], 'nanos')} and " if not unpriced else ""
        message = f"a run costs at most {money}{_amount(worst.tokens, 'tokens')}"
        message += f"; the price of `{unpriced[0]}` is not known" if unpriced else ""
        return worst, [*findings, Diagnostic("info", "cost", message)]

    def _limits(self) -> Iterator["_Limit"]:
        scopes = {"": [self._root]}
        for scope in (waiting := [self._root]):
            for visit in scope.visits.values():
                waiting += visit.bodies
                scopes.setdefault(visit.path, []).extend(visit.bodies)
        budgets = {path: getattr(node, "budget", None) for path, node in self._root.graph.walk()}
        for path, budget in ({"": self._root.runs.program.budget} | budgets).items():
            for unit in _UNITS:
                if budget and (size := getattr(budget, unit)) is not None and scopes.get(path):
                    yield _Limit(budget, unit, size, path, scopes[path])

    def _charges(self, within: str) -> list[Charge]:
        inside = (path for path in self._charged if not within or path.startswith(f"{within}/"))
        return [charge for path in inside for charge in self._charged[path]]

    def _check(self, limit: "_Limit") -> Iterator[Diagnostic]:
        charged = self._charges(limit.path) if limit.unit == "nanos" else []
        if unpriced := [each.to for each in charged if each.nanos is None]:
            message = f"the price of `{unpriced[0]}` is not known, so {limit} cannot be kept"
            fix = "give it `usd_per_mtok = [input, output]` in lattice.toml, or limit `tokens`"
            yield Diagnostic("error", "unknown_price", message, fix, limit.node, limit.budget.at)
            return
        if charged and not any(each.nanos for each in charged):
            message = f"every model here is free, so {limit} limits nothing"
            fix = "limit `tokens` to bound the work"
            yield Diagnostic("warning", "free_models", message, fix, limit.node, limit.budget.at)
        if not limit.budget.prove:
            message = f"{limit} is not proved; a run that reaches it fails"
            yield Diagnostic("info", "cap", message, node=limit.node)
        elif excess := self._excess(limit):
            yield excess
        else:
            if not limit.path:
                self._worst[limit.unit] = min(self._worst[limit.unit], limit.size)
            message = f"no run can spend more than {limit}"
            yield Diagnostic("info", "budget", message, node=limit.node, verdict="proved")

    def _excess(self, limit: "_Limit") -> Diagnostic | None:
        bound = self._cost_bounds[limit.unit]
        scope = max(limit.scopes, key=bound.worst)
        if bound.worst(scope) <= limit.size:
            return None

        def claim(scope: SymbolicScope) -> Claim:
            costs = (
                ite(visit.ran if scope.runs.width is None else visit.context, const(cost), ZERO)
                for visit in scope.visits.values()
                if (cost := bound.by_path.get(visit.path))
            )
            exceeds = logic.less(const(limit.size), logic.total(costs))
            return Claim("budget", scope, None, scope.context, exceeds)

        def claims_in(scope: SymbolicScope) -> list[Claim]:
            if scope.prefix.removesuffix("/") == limit.path:
                return [claim(scope)]
            bodies = (body for visit in scope.visits.values() for body in visit.bodies)
            return [each for body in bodies for each in claims_in(body)]

        # Branches are compared in pairs. The solver may see that the dearest cannot all run.
        if (
            unproved := self._checker.find_unproved(list(map(claim, limit.scopes)), claims_in)
        ) is None:
            return None
        found, worst = unproved.found, _amount(bound.worst(scope), limit.unit)
        dearest = bound.dearest_path(scope)
        sums = [self._line(visit, limit.unit) for visit in dearest[:_LINES]]
        sums += [f"and {len(dearest) - _LINES} more nodes"] if dearest[_LINES:] else []
        key = "usd" if limit.unit == "nanos" else "tokens"
        raising = f"raise `{key}` to {worst.strip('$ tokens').replace(',', '')}"
        fix = f"{raising}; or lower the limits of `{dearest[0].path}` ({_levers(dearest[0].node)})"
        fix += "; or add `prove: false` to make the budget only a cap"
        return Diagnostic(
            "error",
            "budget",
            f"a run can cost {worst}, which is more than {limit}",
            "; or, ".join(filter(None, (fix, unproved.fix))),
            limit.node,
            limit.budget.at,
            explanations.explain(found, *sums) if found else (*sums, *unproved.why_unknown),
            found.to_json() if found else None,
            "refuted" if found else "unknown",
            details={"raising": raising},
        )

    def _line(self, visit: Visit, unit: Unit) -> str:
        bound = self._cost_bounds[unit]
        terms = [
            f"{each.calls:,} call{'s' * (each.calls > 1)} to `{each.to}` "
            f"at {_amount(getattr(each, unit), unit)}"
            for each in self._charged[visit.path]
        ]
        if visit.bodies:
            times = {"MAP": "items", "LOOP": "rounds"}.get(visit.node.op, "call")
            terms = [
                f"{visit.repeats:,} {times} at {_amount(bound.of(visit) // visit.repeats, unit)}"
            ]
        return f"`{visit.path}` can cost {_amount(bound.of(visit), unit)}: {' and '.join(terms)}"


@dataclass(frozen=True, slots=True)
class _Limit:
    """One budget's limit in one unit, with the scopes that it covers."""

    budget: nodes.Budget
    unit: Unit
    size: int
    path: str
    """Of a CALL, or empty for the workflow itself."""
    scopes: list[SymbolicScope]

    @property
    def node(self) -> str | None:
        return self.path or None

    def __str__(self) -> str:
        owner = f"the budget of `{self.path}`'s workflow" if self.path else "the budget"
        return f"{owner} ({_amount(self.size, self.unit)})"


def _levers(node: nodes.Node) -> str:
    if isinstance(node, nodes.LlmNode):
        return "`max_input_tokens`, `max_output_tokens`, `repairs`, `retry`"
    if isinstance(node, nodes.AgentRun):
        return "`retry`, a `maxLength` on its task, the agent's `max_rounds` and `max_result_bytes`"
    levers = {"MAP": "`max_items`", "LOOP": "`max_rounds`", "CALL": "in its workflow"}
    return levers.get(node.op, "`retry`")
