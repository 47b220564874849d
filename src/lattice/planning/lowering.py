"""Lowers a plan to a workflow's source. Only that workflow is proved and run.

A task and an argument are data. They enter the source as literals, never as part of an expression
or a template. Only `require` and the policies, which no model writes, are expressions.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from lattice.compiler import Workflow
from lattice.compiler.parsing import grammar
from lattice.compiler.parsing.python_values import tree_of
from lattice.compiler.parsing.tree import WorkflowSource
from lattice.compiler.typechecking.values import LITERAL
from lattice.lir.diagnostics import CheckError, Diagnostic, Location, Report
from lattice.lir.errors import suggest
from lattice.lir.values import Json, compact, preview
from lattice.planning.steps import PlanData, Step, StepResult, awaited_by

_HAS_MEANING = re.compile(r"\$[^\W\d_]|\$literal|\{\{|\}\}|[${]$")
_LONGEST_IN_A_TEMPLATE = 2_000


class DataWorkflow(Workflow):
    """A workflow from plain data."""

    def __init__(self, document: dict[str, Json]) -> None:
        super().__init__(document["name"])
        self._document = document

    def _source(self) -> WorkflowSource:
        return WorkflowSource(tree_of(self._document, Location(self.name, 1)), self)


def literal(value: Json) -> Json:
    """Escape a value where a workflow would take it for an expression or a template."""
    is_inert = not _HAS_MEANING.search(value if isinstance(value, str) else compact(value))
    return value if is_inert else {LITERAL: value}


def _faults_of(plan: PlanData) -> Iterator[Diagnostic]:
    """Yield what keeps a plan from being written as a workflow at all."""
    counts = Counter(step.id for step in plan.steps)
    for part in plan.unplanned:
        message = f"no tool or agent here can do {preview(part, 200)}"
        fix = "add one that can, describe it better, or reword the task"
        yield Diagnostic("error", "unplanned", message, fix)
    if not plan.steps and not plan.unplanned:
        yield Diagnostic("error", "empty_plan", "the plan has no steps", "add one")
    for name in (name for name, count in counts.items() if count > 1):
        yield Diagnostic("error", "duplicate_step", f"two steps are named `{name}`", "", name)
    missing = [(s.id, name) for s in plan.steps for name in awaited_by(s) if name not in counts]
    for name, other in missing[:100]:
        message = f"`{name}` depends on `{other}`, which is not a step of the plan"
        yield Diagnostic("error", "unknown_step", message, suggest(other, counts), name)
    try:
        TopologicalSorter({step.id: awaited_by(step) for step in plan.steps}).prepare()
    except CycleError as error:
        cycle = error.args[1]
        message = f"these steps wait for each other: {' -> '.join(f'`{each}`' for each in cycle)}"
        yield Diagnostic("error", "cycle", message, "remove one of the dependencies", cycle[0])


class LoweredPlan:
    """A plan's workflow, in `document`. A step's own node has the step's id."""

    def __init__(self, plan: PlanData) -> None:
        if faults := tuple(_faults_of(plan)):
            raise CheckError(Report(faults))
        self.step_of = {step.id: step.id for step in plan.steps}
        """The step that each node belongs to. A step may need nodes beside its own."""
        self._task = plan.task
        self._nodes: dict[str, Json] = {}
        self._edges: list[Json] = []
        self._variables: dict[str, str] = {}
        self._taken: set[str] = set()
        for step in plan.steps:
            self._name_variable(step.id)
        for step in plan.steps:
            self._add_step(step)
        document = {
            "lattice": grammar.VERSION,
            "name": plan.name,
            "description": plan.task,
            "budget": plan.budget.model_dump(exclude_none=True),
            "concurrency": plan.concurrency,
            "nodes": self._nodes,
            "edges": self._edges,
            "policies": [each.model_dump(exclude_none=True) for each in plan.policies],
            "output": {step.id: self._variables[step.id] for step in plan.steps},
        }
        self.document = {key: value for key, value in document.items() if value}

    def _add_step(self, step: Step) -> None:
        after = list(awaited_by(step))
        inputs = {name: self._read(written) for name, written in step.inputs.items()}
        shown = {name: self._variables[name] for name in step.depends_on} | inputs
        node: dict[str, Json]
        if step.tool:
            args: Json = {name: literal(value) for name, value in step.args.items()}
            args |= {name: _as_value(code) for name, code in inputs.items()}
            if step.require or step.approve:
                checks = [re.sub(r"\$args\b", "$out", each) for each in step.require]
                after = [self._helper(step, "args", after, op="PACK", value=args, checks=checks)]
                args = self._variables[after[0]]
                shown = {name: self._variables[name] for name in step.depends_on}
                shown[f"It calls {_inert(step.tool)} with"] = args
            node = {"op": "TOOL_CALL", "description": step.task, "tool": step.tool, "args": args}
        elif step.agent or step.agents:
            node = {"op": "AGENT", "agent": step.agent, "agents": list(step.agents)}
            node |= {"needs": list(step.needs), "task": self._text(step, step.task, shown, after)}
        else:
            given = {name: _as_value(code) for name, code in shown.items()}
            node = {
                "op": "LLM_WRITE",
                "instruction": literal(step.task) if given else "Do what the text asks.",
                "input": given or literal(step.task),
                "model": None if step.model == "SMALL_EXEC" else step.model,
                "max_words": step.max_words,
            }
        if step.approve:
            self._ask_first(step, shown, after)
            after = []
        self._add(step.id, node | {"timeout": step.timeout, "retry": step.retry, "after": after})

    def _ask_first(self, step: Step, shown: dict[str, str], after: list[str]) -> None:
        question = f"Go ahead with this? {step.task or step.id}"
        if self._task.strip() not in question:
            question += f"\n\nThe whole task: {self._task}"
        ask = self._text(step, question, shown, after)
        assigned = {"assignee": literal(step.approve)} if isinstance(step.approve, str) else {}
        approval = self._helper(step, "approval", after, op="HUMAN", ask=ask, **assigned)
        refusal = self._helper(
            step, "refused", [], op="FAIL", message=f"{step.id} was not approved"
        )
        approved = f"{self._variables[approval]}.approved"
        self._edges.append({"from": approval, "to": step.id, "when": approved})
        self._edges.append({"from": approval, "to": refusal, "when": f"not {approved}"})

    def _text(self, step: Step, text: str, shown: dict[str, str], after: list[str]) -> Json:
        """Return the text and then each result. Add to `after` if the text needs its own node."""
        if not shown:
            return literal(text)
        if literal(text) != text or len(text) > _LONGEST_IN_A_TEMPLATE:
            after.append(self._helper(step, "text", [], op="PACK", value=literal(text)))
            text = f"{{{{ {self._variables[after[-1]]} }}}}"
        results = (f"{_inert(label)}: {{{{ {code} }}}}" for label, code in shown.items())
        return "\n\n".join((text, *results))

    def _read(self, written: str) -> str:
        source = StepResult.read(written)
        code = self._variables[source.step] + "".join(map(_member, source.fields))
        return f"string({code})" if source.as_text else code

    def _helper(self, step: Step, role: str, after: list[str], **node: Json) -> str:
        name = f"{step.id}_{role}"
        while name in self.step_of:
            name += "_"
        self.step_of[name] = step.id
        self._name_variable(name)
        self._add(name, node | {"after": list(after)})
        return name

    def _add(self, name: str, node: dict[str, Json]) -> None:
        out = None if node["op"] == "FAIL" else self._variables[name]
        fields = node | {"out": out}
        self._nodes[name] = {
            key: value
            for key, value in fields.items()
            if key == "value" or value not in (None, "", [], {})
        }

    def _name_variable(self, node: str) -> None:
        name = node.replace("-", "_")
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        self._variables[node] = f"$vars.{name}"


def _as_value(code: str) -> str:
    return code if code.startswith("$") else f"{{{{ {code} }}}}"


def _member(field: str) -> str:
    return f".{field}" if field.isidentifier() and field.isascii() else f"[{json.dumps(field)}]"


def _inert(label: str) -> str:
    return re.sub(r"[${}]", "", label)
