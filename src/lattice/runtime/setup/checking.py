"""Links a workflow against its configuration, and proves it."""

import asyncio
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lattice import compiler
from lattice.contracts.effects import AskHead, CallTool
from lattice.contracts.heads import Guess, StateReader, TrainingSet
from lattice.contracts.models import MOST_OPTIONS, capabilities_of
from lattice.contracts.tools import BoundTool
from lattice.heads import guess_by_name
from lattice.interpreter.llm.judgement import needs_judgement
from lattice.interpreter.llm.training_data import (
    asks_head,
    document_training_set,
    training_set_of,
    untagged_fields,
)
from lattice.lir.advice import by_command
from lattice.lir.diagnostics import CheckError, Diagnostic, Report
from lattice.lir.errors import ConfigError, missing_extra
from lattice.lir.nodes import AgentRun, AnyLlmNode, LlmNode, ModelClass
from lattice.lir.program import Catalogue, Program
from lattice.lir.python_rules import NO_RULES, PythonRules, arguments_type
from lattice.lir.values import Json
from lattice.runtime.setup import head_setup
from lattice.runtime.setup.agent_setup import bound_agents, functions_of
from lattice.runtime.setup.bindings import Bindings, python_tool
from lattice.runtime.setup.rate_limit import RateLimitedModel
from lattice.runtime.setup.tool_changes import Changes
from lattice.runtime.setup.vector_needs import missing_vectors
from lattice.text.cells import is_document
from lattice.tools.agent import BuiltInAgent
from lattice.tools.python import PythonTool
from lattice.tools.toolbox import Signatures

if TYPE_CHECKING:
    from lattice.compiler.linking.late_guards import LateGuards

_INPUTS_SAMPLED = 5
_CAUTION = {"read": 0, "idempotent": 1, "once": 2}


class FirstRung(NamedTuple):
    """The training set and the model that every run of one LLM node needs first."""

    lesson: TrainingSet | None
    model: RateLimitedModel | None
    reader: StateReader | None
    ranks_documents: bool
    """Whether the field ranker can read all of a document's fields in the model's place."""


def _has_document(value: Json) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_document, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and is_document(value)


def _reader_for(training_set: TrainingSet, model: RateLimitedModel) -> StateReader | None:
    """Return what a probe would read. Only an embedded model shows its hidden state."""
    return getattr(model.model, "state_reader", None) if training_set.prompt else None


@dataclass(frozen=True)
class Runnable:
    """A linked program, with the models, tools and agents that its names stand for here."""

    program: Program
    bindings: Bindings
    tools: Mapping[str, BoundTool]
    """The configuration's, and the functions that a built workflow brought with it."""
    lacks_models: bool = False
    """The run began with models that were passed in Python, and this process has none."""
    own_agents: Mapping[str, BoundTool] = field(default_factory=dict)
    """Those that a built workflow brought with it."""
    own_types: Mapping[str, PythonRules] = field(default_factory=dict)
    """The Python types that a built workflow brought with it."""
    changes: Changes = field(default_factory=Changes, compare=False)
    _late: dict[object, "LateGuards"] = field(default_factory=dict, compare=False)

    def late_guards(self) -> "LateGuards":
        """Return the guards that the program lacks under today's policies in lattice.toml."""
        policies, people = self.bindings.policies.current(), self.bindings.people.current
        if (late := self._late.get(rules := policies and (policies, people()))) is None:
            if not (policies or any(node.guards for _, node in self.program.graph.walk())):
                return self._late.setdefault(rules, {})
            from lattice.compiler.linking.late_guards import late_guards

            catalogue = Catalogue(
                Signatures(self.tools),
                policies=policies,
                servers=self.bindings.tools.servers,
                people=people(),
            )
            late = self._late[rules] = late_guards(self.program, catalogue)
        return late

    def tool(self, call: CallTool) -> BoundTool:
        """Look up a call's tool. It is done late, so that any process can cancel or end a run."""
        offered = {**self.bindings.agents, **self.own_agents} if call.agent else self.tools
        try:
            tool = offered[call.name]
        except KeyError:
            raise ConfigError(
                f"this run calls `{call.name}`, which is not set up here",
                fix=by_command(
                    "give its lattice.toml with --config, or pass it to Runtime",
                    "resume it in the program that began it",
                ),
                code="missing_tool",
            ) from None
        if _CAUTION[effect := tool.signature.effect] > _CAUTION[call.effect]:
            raise ConfigError(
                f"`{call.name}` was `{call.effect}` as the run began, but is now `{effect}`",
                fix="cancel the run and start another, or put the effect back",
                code="changed_tool",
            )
        if not call.agent:
            self.changes.require_none(call, self.program.tools[call.name], tool.signature)
        return tool

    @cached_property
    def python_types(self) -> dict[str, PythonRules]:
        """Return the rules of the program's Python types, as far as this process has them."""
        found = dict(self.own_types)
        for agent in {**self.bindings.agents, **self.own_agents}.values():
            found |= agent.types if isinstance(agent, BuiltInAgent) else {}
        for name in self.program.tools:
            tool = (
                self.tools.get(name) if arguments_type(name) in self.program.python_types else None
            )
            if isinstance(tool, PythonTool):  # One that has lost its rules since is held to none.
                found[arguments_type(name)] = tool.argument_rules or NO_RULES
        return found

    def python_rules(self, name: str) -> PythonRules:
        if (rules := self.python_types.get(name)) is None:
            raise ConfigError(
                f"this run validates with {name}, a Python type that is not here",
                fix="resume it from a Runtime that has checked or run its workflow",
                code="missing_type",
            )
        return rules

    def model(self, name: ModelClass) -> RateLimitedModel:
        if self.lacks_models:
            raise ConfigError(
                "this run began with models that were passed in Python, which are not here",
                fix=by_command(
                    "name its models in a lattice.toml and give --config, or pass them to Runtime",
                    "resume it in the program that began it",
                ),
                code="missing_model",
            )
        return self.bindings.model(name)

    async def guess(self, ask: AskHead) -> Guess | None:
        model = self.model(ask.model)  # A model from Python may have stood in for the head.
        if needs_judgement(ask.lesson):
            return None
        if not self.bindings.has_heads(ask.model):
            is_too_long = len(ask.query.options) > MOST_OPTIONS
            return await asyncio.to_thread(guess_by_name, ask.query) if is_too_long else None
        return await self.bindings.heads.guess(
            ask.lesson, ask.query, _reader_for(ask.lesson, model)
        )

    def first_rungs(self) -> Iterator[FirstRung]:
        for _, node in self.program.graph.walk():
            if isinstance(node, AnyLlmNode):
                model = self.bindings.model(node.model)
                asks = asks_head(node)
                asks = not capabilities_of(model.profile).beats_head if asks is None else asks
                asks = asks and self.bindings.has_heads(node.model)
                lesson = training_set_of(node, self.program) if asks else None
                lesson = None if lesson and needs_judgement(lesson) else lesson
                is_needed = lesson is None or bool(untagged_fields(node, lesson))
                reader = _reader_for(lesson, model) if lesson else None
                if lesson and reader:
                    is_needed = self.bindings.heads.is_probed(lesson, reader)
                few = document_training_set(node, self.program)
                ranks = few is not None and not untagged_fields(node, few)
                yield FirstRung(lesson, model if is_needed else None, reader, ranks)

    async def load_models(self, inputs: Iterable[Json]) -> None:
        """Download, load and fit what each node asks first, so that no row waits for it.

        Where the first of the `inputs` are documents, the field ranker may read them all. A model
        that it stands in for is then loaded only when a row needs it.
        """
        for rung in self.first_rungs():
            if rung.lesson:
                await self.bindings.heads.prepare(rung.lesson, rung.reader)
        has_documents = any(map(_has_document, islice(inputs, _INPUTS_SAMPLED)))
        for rung in self.first_rungs():  # A probe that was just chosen needs its model.
            if rung.model and not (rung.ranks_documents and has_documents):
                await rung.model.prepare()

    @property
    def config(self) -> str | None:
        return str(self.bindings.path) if self.bindings.path else None

    def model_classes(self) -> set[ModelClass]:
        return {
            name
            for _, node in self.program.graph.walk()
            if isinstance(node, LlmNode)
            for name in (node.model, *(rule.to for rule in node.escalate))
        }


@dataclass(frozen=True)
class Checked:
    """The result of checking a workflow: its report, and its program if it compiled."""

    report: Report
    linked: Runnable | None
    """None if it did not compile. It may have compiled and still be unsafe."""

    def runnable(self) -> Runnable:
        if self.linked is None or not self.report.is_safe:
            raise CheckError(self.report)
        return self.linked


def check(
    workflow: "compiler.Workflow", bindings: Bindings, proofs: dict[object, Report]
) -> Checked:
    """Link and prove a workflow. `proofs` caches verdicts, so a program is verified once."""
    agents = bound_agents(compiler.agents_in(workflow))
    functions = functions_of(agents) | compiler.functions_in(workflow)
    own = {name: python_tool(name, each) for name, each in functions.items()}
    tools = ChainMap[str, BoundTool](bindings.tools, own)  # type: ignore[arg-type]  # Only read.
    catalogue = bindings.catalogue(tools)
    signatures = {name: each.signature for name, each in agents.items()}
    catalogue = replace(catalogue, agents=catalogue.agents | signatures)
    program, report = link_and_prove(workflow, catalogue, bindings.folder, bindings.is_set, proofs)
    if program is None:
        return Checked(advise_restart(report, bindings.unloaded()), None)
    runnable = Runnable(
        program,
        bindings,
        tools,
        own_agents=agents,
        own_types=compiler.types_in(workflow),
        _late={catalogue.policies and (catalogue.policies, catalogue.people): {}},
    )
    return Checked(report, runnable)


def link_and_prove(
    workflow: "compiler.Workflow",
    catalogue: Catalogue,
    folder: Path | None,
    is_set: Callable[[ModelClass], bool],
    proofs: dict[object, Report],
) -> tuple[Program | None, Report]:
    """Return the program, if it compiles, and all findings. `folder` is the configuration's."""
    from lattice.tables import read_examples
    from lattice.verify import verify

    root = folder if workflow.path and folder in workflow.path.resolve().parents else None
    linked = compiler.link(workflow, catalogue, read_examples=read_examples, root=root)
    if (program := linked.program) is None:
        return None, Report(linked.findings)
    if (identity := (program.hash, workflow.path, *catalogue.prices.values())) not in proofs:
        proofs[identity] = verify(program, catalogue)
    warnings = dict.fromkeys(_model_warnings(program, catalogue, is_set))
    findings = (*linked.findings, *missing_vectors(program), *warnings, *proofs[identity].findings)
    return program, replace(proofs[identity], findings=findings)


def advise_restart(report: Report, unloaded: Sequence[str]) -> Report:
    """Where lattice.toml has gained tools or agents, say so in each finding of a missing one."""
    findings = tuple(
        replace(each, fix=restart_advice(unloaded))
        if unloaded and each.code in ("unknown_tool", "unknown_agent")
        else each
        for each in report.findings
    )
    return replace(report, findings=findings)


def restart_advice(unloaded: Sequence[str]) -> str:
    names = ", ".join(f"`{name}`" for name in unloaded)
    return f"restart Lattice to use {names}, which lattice.toml has gained since it was loaded"


def _model_warnings(
    program: Program, catalogue: Catalogue, is_set: Callable[[ModelClass], bool]
) -> Iterator[Diagnostic]:
    agent = None  # Its many nodes share one warning.
    for path, node in program.graph.walk():
        agent = agent if agent and path.startswith(f"{agent}/") else None
        agent = agent or (path if isinstance(node, AgentRun) else None)
        if not isinstance(node, AnyLlmNode):
            continue
        if not head_setup.IS_INSTALLED and asks_head(node) and training_set_of(node, program):
            missing = missing_extra("local", f"the learned tier of `{node.id}`")
            yield Diagnostic("warning", "no_heads", missing.message, missing.fix, path, node.at)
        first = catalogue.prices[node.model].model
        if node.model != "SMALL_EXEC" and not is_set(node.model):
            problem = f"{node.model} is not set, so `{agent or node.id}` uses {first}"
            fix = f"set {node.model} under [models] in lattice.toml"
            yield Diagnostic("warning", "model_unset", problem, fix, agent or path, node.at)
        for name in dict.fromkeys(rule.to for rule in node.escalate):
            if catalogue.prices[name].model == first:
                problem = f"escalation to {name} is skipped: it would reach the same model, {first}"
                fix = f"set {name} to a stronger model under [models] in lattice.toml"
                yield Diagnostic("warning", "escalation_skipped", problem, fix, path, node.at)
