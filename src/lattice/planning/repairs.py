"""The verifier's findings go back to the planner, each as a packet about one step.

A repair may add a look-up, an approval or a run-time test, ask again for a missing value, or try
another agent. It never changes a value that the task gave, nor swaps one tool for another: that
would make the plan pass by doing something else.
"""

import re
from collections.abc import Iterator, Sequence

from lattice.lir.diagnostics import Diagnostic
from lattice.lir.program import Policy
from lattice.lir.schema import without_null
from lattice.lir.values import compact
from lattice.planning.argument_filling import ArgumentFiller
from lattice.planning.draft import DraftStep, PlanDraft
from lattice.planning.goals import MAX_INSTRUCTION
from lattice.planning.questions import Asker
from lattice.planning.steps import Repair
from lattice.planning.strategies import choose
from lattice.verify.approvals import groups_named_in

MAX_PACKET = 300

_CALLED = re.compile(r"""(?<!not )called\(\s*["']([^"']+)["']\s*\)""")
_GENERATED = re.compile(r"\bgenerated\(([^)]*)")
_ABOUT_THE_RUN = re.compile(r"\b(?:approved|called|generated)\(")
_BOUNDS = {
    "minimum": "{} >= {}",
    "maximum": "{} <= {}",
    "exclusiveMinimum": "{} > {}",
    "exclusiveMaximum": "{} < {}",
    "minLength": "len({}) >= {}",
    "maxLength": "len({}) <= {}",
    "minItems": "len({}) >= {}",
    "maxItems": "len({}) <= {}",
    "enum": "{} in {}",
}


class Repairer:
    """Changes a draft to meet the verifier's findings, and lists each change in `repairs`."""

    def __init__(self, draft: PlanDraft, asker: Asker, policies: Sequence[Policy]) -> None:
        self._draft, self._asker, self._policies = draft, asker, policies
        self._solver = ArgumentFiller(draft, asker)
        self._tried: set[tuple[str, str]] = set()
        self.repairs: list[Repair] = []

    async def repair_all(self, findings: Sequence[Diagnostic]) -> bool:
        """Repair what can be, and say whether anything changed. No repair is tried twice."""
        before = len(self.repairs)
        for finding in findings:
            if finding.code == "budget":
                await self._spend_less(finding)
            elif step := next(
                (each for each in self._draft.steps if each.id == finding.node), None
            ):
                if finding.code == "missing_argument":
                    await self._supply(step, finding)
                elif finding.code == "policy":
                    await self._comply(step, finding)
                elif step.inputs:
                    self._require(step, finding, list(_fitting(step)))
        return len(self.repairs) > before

    def flag_copied_values(self) -> None:
        """Flag the steps whose safety rests on a copied value.

        To the verifier a copied value is a literal, but a model picked it out of the task.
        """
        for policy in self._policies:
            watched = " ".join(_GENERATED.findall(policy.require))
            for step in self._draft.steps:
                is_bound = step.action.kind == "tool" and step.action.name == policy.tool
                copied = self._copied_arguments(step)
                names = [name for name in copied if name in watched or "$args." not in watched]
                if is_bound and watched and names and not step.approve:
                    reason = f"a model copied its `{names[0]}`, and `{policy.name}` minds that"
                    self._draft.flag(step, reason)

    def _copied_arguments(self, step: DraftStep) -> list[str]:
        """List the arguments that a model copied, or that a tool may have made from such a one."""
        tools = {each.id: each for each in self._draft.steps if each.action.kind == "tool"}
        passed_on = [
            name
            for name, path in step.inputs.items()
            if (source := tools.get(re.split(r"[.\[)]", path.removeprefix("string("))[0]))
            and not source.action.signature.facts
            and self._copied_arguments(source)
        ]
        return [*step.args, *passed_on]

    async def _supply(self, step: DraftStep, finding: Diagnostic) -> None:
        for name in step.missing:
            if not self._is_new(step.id, f"supply {name}"):
                continue
            if added := await self._solver.look_up(step, name):
                self._record(step, finding, f"added `{added.id}`, which gives it")
                continue
            await self._solver.copy([(step, [name], _packet(finding))])
            if name in step.args:
                self._record(step, finding, f"took {compact(step.args[name])} from the task")
                if self._draft.material:
                    self._draft.flag(step, f"its `{name}` may come from text that others wrote")

    async def _comply(self, step: DraftStep, finding: Diagnostic) -> None:
        for policy in self._policies:
            if finding.details.get("policy") != policy.name:
                continue
            for tool in _CALLED.findall(policy.require):
                if self._is_new(step.id, f"call {tool}") and await self._call(step, tool, finding):
                    return
            approver: str | bool = next(iter(groups_named_in(policy.require)), step.approve or True)
            is_unassigned = not isinstance(step.approve, str)
            if "approved(" in policy.require and is_unassigned and step.approve != approver:
                step.approve = approver
                self._record(step, finding, "a person is asked first", "approval")
            elif not _ABOUT_THE_RUN.search(policy.require) and any(
                name in policy.require for name in step.inputs
            ):
                self._require(step, finding, [policy.require])

    async def _call(self, step: DraftStep, tool: str, finding: Diagnostic) -> bool:
        if (added := await self._solver.prepare(step, tool)) is None:
            return False
        if added.action.acts:
            self._draft.flag(added, "a policy wants it, but the task does not ask for it")
        self._record(step, finding, f"added `{added.id}` before it")
        return True

    def _require(self, step: DraftStep, finding: Diagnostic, conditions: list[str]) -> None:
        """Add a test, for run time, of what cannot yet be known of an earlier result."""
        if new := [each for each in conditions if each not in step.require]:
            step.require += new
            self._record(step, finding, f"the step fails unless {' and '.join(new)}")

    async def _spend_less(self, finding: Diagnostic) -> None:
        """Give the dearest agent's work to a cheaper one that declares the same capabilities."""
        steps = [each for each in self._draft.steps if each.action.kind == "agent"]
        for step in sorted(steps, key=lambda each: -each.action.signature.max_nanos):
            price = step.action.signature.max_nanos
            capabilities = {*step.action.signature.capabilities}
            cheaper = [
                each
                for each in self._draft.actions
                if each.kind == "agent"
                and each.signature.max_nanos < price
                and {*each.signature.capabilities} >= capabilities
            ]
            if cheaper:
                text = step.goal.request.text[:MAX_INSTRUCTION]
                ((action, _),) = await choose([text], cheaper, self._asker, _packet(finding))
                if action:
                    step.action = action
                    self._record(step, finding, f"gave it to `{action.name}`, which costs less")
                    if not capabilities:
                        self._draft.flag(step, f"nothing says that `{action.name}` can do this")
                    return

    def _is_new(self, step_id: str, repair: str) -> bool:
        is_new = (step_id, repair) not in self._tried
        self._tried.add((step_id, repair))
        return is_new

    def _record(self, step: DraftStep, finding: Diagnostic, change: str, code: str = "") -> None:
        found = finding.message[:MAX_PACKET]
        repair = Repair(step=step.id, code=code or finding.code, finding=found, change=change)
        self.repairs.append(repair)
        self._draft.notes.append(f"The verifier found that {found}, so: {change}.")


def _packet(finding: Diagnostic) -> str:
    return f"An earlier plan was rejected: {finding.message[:MAX_PACKET]}."


def _fitting(step: DraftStep) -> Iterator[str]:
    """Return the conditions under which the step's inputs fit its tool's schema."""
    for name in (each for each in step.inputs if each.isidentifier()):
        schema = without_null(step.action.parameters.get(name, {}))
        yield f"exists($args.{name})"
        for keyword, form in _BOUNDS.items():
            if keyword in schema:
                test = form.format(f"$args.{name}", compact(schema[keyword]))
                yield f"exists($args.{name}) and {test}"
