"""Proves a plan by proving its workflow, and tells the findings in the plan's terms."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace

from lattice.contracts.agents import AgentResult, BaseAgent
from lattice.contracts.tools import ToolContext
from lattice.lir.diagnostics import CheckError, Diagnostic, Report
from lattice.planning.base import PlanningBase
from lattice.planning.lowering import DataWorkflow, LoweredPlan
from lattice.planning.plan import Plan
from lattice.planning.rules import Rules
from lattice.service import (
    Checked,
    Service,
)
from lattice.tools.agent import PythonAgent


class Verifier(PlanningBase):
    """Proves a `Plan` against the tools, agents, policies and budget, and runs nothing."""

    async def verify_plan(self, plan: Plan) -> Report:
        async with self._using() as service:
            return prove(service, plan, self._rules, assumes=True).report


def prove(service: Service, plan: Plan, rules: Rules, *, assumes: bool = False) -> Checked:
    """Check a plan. With `assumes`, a set-up that has no agents takes the plan's word for them."""
    plan = rules.applied_to(plan)
    try:
        lowered = LoweredPlan(plan)
    except CheckError as error:
        return Checked(error.report, None)
    workflow, bindings = DataWorkflow(lowered.document), service.workflows.bindings
    unseen = _agents_in(plan) if assumes and not bindings.agents else []
    if unseen:
        bindings = copy(bindings)
        bindings.agents = {name: PythonAgent(_Unseen(name)) for name in unseen}
        checked = Checked(service.workflows.check_draft(workflow, bindings), None)
    else:
        checked = service.workflows.check(workflow)
    findings = [
        _in_plan_terms(each, lowered)
        for each in checked.report.findings
        if not _is_noise(each, plan, bool(unseen))
    ]
    findings = [*rules.objections(plan), *_assumed(unseen, plan), *findings]
    worst_case = None if unseen else checked.report.worst_case
    return Checked(Report(tuple(findings), worst_case), checked.linked)


class _Unseen(BaseAgent):
    """A placeholder for an agent that is not set up. It is used in proofs and never run."""

    async def execute(self, task: str, context: ToolContext | None = None) -> AgentResult:
        raise NotImplementedError


def _agents_in(plan: Plan) -> list[str]:
    return sorted({name for step in plan.steps for name in (step.agent, *step.agents) if name})


def _assumed(unseen: Iterable[str], plan: Plan) -> Iterator[Diagnostic]:
    fix = "pass it in `agents=`, or declare it in lattice.toml"
    for name in unseen:
        if plan.budget.usd is None and plan.budget.tokens is None:
            message = f"the agent `{name}` is not set up here, so nothing is proved about it"
            yield Diagnostic("warning", "unseen_agent", message, fix)
        else:
            message = f"the cost of the agent `{name}` is not known, so no budget can be proved"
            yield Diagnostic("error", "unknown_price", message, fix)


def _is_noise(finding: Diagnostic, plan: Plan, is_assuming: bool) -> bool:
    """Say whether a finding would mislead about a plan, though it is true of the workflow."""
    if finding.code == "idle_policy":  # A policy for all plans need not bind each one.
        return any(each.name == finding.details.get("policy") for each in plan.policies)
    is_about_cost = finding.code in ("cost", "budget", "free_models")
    return is_assuming and is_about_cost and finding.severity != "error"


def _in_plan_terms(finding: Diagnostic, lowered: LoweredPlan) -> Diagnostic:
    node = finding.node and finding.node.partition("/")[0]
    fix = finding.fix
    if finding.code == "budget":
        fix = finding.details.get("raising", fix)  # The other ways out are only a workflow's.
    elif finding.code == "policy" and finding.details.get("fix_needs_edge"):
        fix = "give the step the `approve`, `require` or `depends_on` that the policy asks for"
    return replace(finding, at=None, node=lowered.step_of.get(node or "", finding.node), fix=fix)
