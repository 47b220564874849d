"""Makes a plan for a task: recalls or drafts one, proves it, and repairs what the proof finds."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Unpack, get_args

from lattice.api import Runtime
from lattice.lir.errors import UsageError, suggest
from lattice.lir.nodes import ModelClass
from lattice.lir.values import json_fault
from lattice.planning import goals, skills, strategies
from lattice.planning.actions import WRITE, Action, offered
from lattice.planning.argument_filling import ArgumentFiller
from lattice.planning.base import PlanningBase, Setup
from lattice.planning.draft import DraftStep, PlanDraft
from lattice.planning.plan import Plan
from lattice.planning.questions import Asker
from lattice.planning.repairs import Repairer
from lattice.planning.rules import Rules
from lattice.planning.steps import MAX_TASK_CHARACTERS, Origin, Step, Strategy
from lattice.planning.verifier import prove
from lattice.service import (
    MODEL_CLASSES,
    NO_CAPS,
    Caps,
    Service,
)

MAX_CLAUSES = 60

_NO_MODEL = (
    "No model is set, so the task was not divided: this one step holds all of it. "
    "Set one under [models] in lattice.toml, or pass `models=`."
)


@dataclass(frozen=True)
class PlanRequest:
    """A task to plan, and the limits on planning it."""

    task: str
    agents: list[str] | None = None
    tools: list[str] | None = None
    strategy: Strategy | None = None
    reuse: bool = True
    rules: Rules = field(default_factory=Rules)
    caps: Caps = NO_CAPS
    max_repairs: int = 3


class Planner(PlanningBase):
    """Turns a task in words into a `Plan`. It calls no tool or agent."""

    def __init__(
        self, runtime: Runtime | None = None, *, max_repairs: int = 3, **setup: Unpack[Setup]
    ) -> None:
        super().__init__(runtime, **setup)
        self._max_repairs = max_repairs

    async def plan(
        self,
        task: str,
        available_agents: Iterable[str] | None = None,
        available_tools: Iterable[str] | None = None,
        *,
        strategy: Strategy | None = None,
        reuse: bool = True,
        max_usd: float | None = None,
        max_tokens: int | None = None,
    ) -> Plan:
        """Return the best plan that it could make. If that is not safe, its `notes` say why."""
        request = PlanRequest(
            task,
            _names(available_agents),
            _names(available_tools),
            strategy,
            reuse,
            self._rules,
            Caps.of(max_usd, max_tokens),
            self._max_repairs,
        )
        async with self._using() as service:
            with service.span("plan"):
                return await make_plan(service, request)


async def make_plan(service: Service, request: PlanRequest) -> Plan:
    _check(request)
    bindings = service.workflows.bindings
    actions = offered(bindings, request.agents, request.tools)
    # Tools cannot be called without a model, so with them the default one is used.
    if not any(map(bindings.is_set, MODEL_CLASSES)) and all(a.kind != "tool" for a in actions):
        return request.rules.applied_to(_undivided(request.task, actions))
    model: ModelClass = "MEDIUM_PLAN" if bindings.is_set("MEDIUM_PLAN") else "SMALL_EXEC"
    asker = Asker(service, model, request.caps)
    wants_skill = request.reuse and request.strategy is None
    skill = await skills.recall(service, request.task) if wants_skill else None
    if skill and skill.origin and (draft := _reopened(skill, actions)):
        plan, is_safe = await _proved_and_repaired(service, request, draft, asker, skill.origin)
        if is_safe:
            return plan
    instruction, material = goals.instruction_of(request.task)
    clauses = goals.clauses_of(instruction)
    if len(clauses) > MAX_CLAUSES:
        problem = f"the task has {len(clauses)} clauses, and the limit is {MAX_CLAUSES}"
        raise UsageError(problem, fix='introduce any text to work on with "this:"')
    strategy: Strategy = request.strategy or ("react" if len(clauses) == 1 else "plan_and_solve")
    draft = PlanDraft(actions, material)
    solve = strategies.react if strategy == "react" else strategies.plan_and_solve
    await solve(draft, instruction, clauses, asker)
    ArgumentFiller(draft, asker).repeat_where_listed()
    draft.order()
    origin = Origin(strategy=strategy, complexity=len(clauses))
    plan, _ = await _proved_and_repaired(service, request, draft, asker, origin)
    return plan


async def _proved_and_repaired(
    service: Service, request: PlanRequest, draft: PlanDraft, asker: Asker, origin: Origin
) -> tuple[Plan, bool]:
    """Prove and repair a draft. Return the plan, and whether it is safe."""

    def drafted() -> Plan:
        steps = [step.to_step() for step in draft.steps]
        plan = Plan(task=request.task, steps=steps, unplanned=draft.unplanned)
        return request.rules.applied_to(plan)

    bindings = service.workflows.bindings
    policies = (*bindings.catalogue(bindings.tools).policies, *request.rules.policies)
    repairer = Repairer(draft, asker, policies)
    for _ in range(request.max_repairs):
        report = prove(service, drafted(), request.rules, assumes=True).report
        if not await repairer.repair_all(report.errors):
            break
        if origin.strategy != "skill":
            ArgumentFiller(draft, asker).repeat_where_listed()
    repairer.flag_copied_values()
    if origin.strategy != "skill":
        ArgumentFiller(draft, asker).flag_unused_values()
    errors = prove(service, plan := drafted(), request.rules, assumes=True).report.errors
    # A skill drops an approval that only a policy wanted, and must keep that of a flagged step.
    # Saved plans hold the code for that, so it cannot be renamed.
    flagged = {step.id for step in draft.steps if step.is_flagged}
    origin = origin.replace(
        repairs=[
            each.replace(code="doubt") if each.code == "approval" and each.step in flagged else each
            for each in repairer.repairs
        ],
        run_ids=[run.run_id for run in asker.runs],
        model_calls=sum(run.model_calls for run in asker.runs),
        tokens=sum(run.tokens for run in asker.runs),
        cost_usd=asker.cost_usd,
    )
    notes = [*draft.notes, *(f"Not safe to run: {each.message}." for each in errors)]
    return plan.replace(notes=notes, origin=origin), not errors


def _undivided(task: str, actions: list[Action]) -> Plan:
    names = [each.name for each in actions]
    doer = {"agent": names[0]} if len(names) == 1 else {"agents": names}
    step = Step(id="task", task=task, **doer)
    return Plan(task=task, steps=[step], notes=[_NO_MODEL], origin=Origin(strategy="no_model"))


def _reopened(skill: Plan, actions: list[Action]) -> PlanDraft | None:
    """Return a skill as a draft, or None if it uses what is not on offer now."""
    draft = PlanDraft(actions, notes=list(skill.notes))
    known = {(each.kind, each.name): each for each in actions}
    for kept in skill.steps:
        action = known.get(("tool", kept.tool) if kept.tool else ("agent", kept.agent or ""))
        is_lost = action is None and (kept.tool or kept.agent)
        if is_lost or any(("agent", name) not in known for name in kept.agents):
            return None
        step = DraftStep(kept.id, action or WRITE, goals.whole(kept.task), kept.task, kept=kept)
        step.args, step.inputs, step.approve = dict(kept.args), dict(kept.inputs), kept.approve
        step.depends_on, step.require = list(kept.depends_on), list(kept.require)
        draft.steps.append(step)
    return draft


def _check(request: PlanRequest) -> None:
    task, known = request.task, get_args(Strategy)
    if not isinstance(task, str) or not any(map(str.isalnum, task)):
        raise UsageError("the task must be text that says what to do", code="bad_task")
    if len(task) > MAX_TASK_CHARACTERS:
        problem = f"the task is longer than the limit of {MAX_TASK_CHARACTERS:,} characters"
        raise UsageError(problem, fix="give long material to a workflow as input", code="bad_task")
    if fault := json_fault({"the task": task}):
        raise UsageError(fault, fix="pass it as UTF-8", code="bad_task")
    if request.strategy not in (None, *known):
        problem = f"there is no strategy `{request.strategy}`"
        raise UsageError(problem, fix=suggest(str(request.strategy), known))
    if not isinstance(request.max_repairs, int) or request.max_repairs < 0:
        raise UsageError("`max_repairs` must be a whole number, 0 or more")


def _names(given: Iterable[str] | None) -> list[str] | None:
    names = None if given is None else [given] if isinstance(given, str) else list(given)
    if not all(isinstance(each, str) for each in names or ()):
        fix = "pass the objects as `Planner(agents=…, tools=…)`"
        raise UsageError("available agents and tools are given by name", fix=fix)
    return names and list(dict.fromkeys(names))
