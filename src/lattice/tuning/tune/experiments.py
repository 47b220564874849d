"""Runs calibration rows under trial settings, and pays for no model's reply twice."""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lattice.compiler.linking.tuned import retuned
from lattice.contracts.models import (
    Model,
    ModelError,
    ModelProfile,
    ModelReply,
    ModelRequest,
    capabilities_of,
)
from lattice.lir.errors import LatticeError
from lattice.lir.expressions import terms
from lattice.lir.nodes import Graph, LlmNode, Nesting, Node, Write
from lattice.lir.program import Program
from lattice.lir.tuning import Tuning
from lattice.lir.values import canonical, to_usd
from lattice.service import Caps, Runnable, Service
from lattice.tuning.data import Case
from lattice.tuning.targets import own_llm_nodes
from lattice.tuning.trials import Trial, TrialRunner

NodeSettings = Mapping[str, Tuning]
"""Settings by node."""

_REPORT_EVERY_SECONDS = 15
_TAKE_ANY = {"accept_from": 1e-9}


class _CachingModel:
    """Wraps a model, and answers a repeated request from a cache at no cost."""

    def __init__(self, model: Model) -> None:
        self.calls = 0
        self.served = 0
        """Calls that reached the model, whether or not its reply was of use."""
        self.trouble = "it did not answer in time"
        self._model = model
        self._replies: dict[object, ModelReply] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    @property
    def profile(self) -> ModelProfile:
        return self._model.profile

    async def complete(self, request: ModelRequest) -> ModelReply:
        key = (request.node, request.messages, request.max_tokens, canonical(request.schema))
        if reply := self._replies.get(key):
            return replace(reply, input_tokens=0, output_tokens=0, cached_tokens=0)
        self.calls += 1
        try:
            reply = self._replies[key] = await self._model.complete(request)
        except ModelError as error:
            self.served += error.code != "unavailable"
            self.trouble = error.message
            raise
        self.served += 1
        return reply


class Experiments:
    """Runs rows under trial settings on a dry-run service, whose models it makes cache replies."""

    def __init__(
        self,
        service: Service,
        runnable: Runnable,
        cases: Sequence[Case],
        caps: Caps,
        say: Callable[[str], None],
    ) -> None:
        self.runner = TrialRunner(service, caps)
        self.say = say
        named = {field[:1] for case in cases for field in case.expected}
        self.program, scored = _narrowed(runnable.program, named)
        self.nodes = {
            path: node
            for path, node in own_llm_nodes(self.program).items()
            if not isinstance(node, Write) and path.partition("/")[0] in scored
        }
        """Those that bear on an expected field. Free text is never quite what a row expects."""
        self.runnable = runnable
        self._models: list[_CachingModel] = []
        runnable.bindings.wrap_models(self._with_cache)
        self._programs: dict[object, Program] = {}
        self._rows = 0
        self._reported_at = time.monotonic()

    @property
    def model_calls(self) -> int:
        return sum(each.calls for each in self._models)

    @property
    def embedded_calls(self) -> int:
        return sum(
            each.calls for each in self._models if capabilities_of(each.profile).runs_in_process
        )

    @property
    def usd(self) -> float | None:
        is_priced = all(each.profile.usd_per_mtok for each in self._models if each.calls)
        return to_usd(self.runner.nanos) if is_priced else None

    async def run(self, plan: NodeSettings, cases: Sequence[Case]) -> list[Trial]:
        """Run the cases under these settings. There are fewer trials once the money has run out."""
        if (key := frozenset(plan.items())) not in self._programs:
            # A trial compares answers, so the default threshold must not set any aside.
            tried = {
                path: each if each.has_threshold else each.model_copy(update=_TAKE_ANY)
                for path, each in plan.items()
            }
            self._programs[key] = retuned(self.program, lambda path, _: tried.get(path))
        before = [(each.calls, each.served) for each in self._models]
        runnable = replace(self.runnable, program=self._programs[key])
        trials = await self.runner.run(runnable, cases, on_row=self._report)
        for model, (calls, served) in zip(self._models, before, strict=True):
            if model.calls - calls > 2 * (model.served - served):  # An outage is no verdict.
                trouble = runnable.bindings.without_secrets(model.trouble)
                problem = (
                    f"{model.profile.name} cannot be measured, so nothing was tuned: {trouble}"
                )
                raise LatticeError(problem, fix="tune again once it answers", code="unavailable")
        return trials

    def _with_cache(self, model: Model) -> Model:
        self._models.append(_CachingModel(model))
        return self._models[-1]

    def _report(self, _: Trial) -> None:
        self._rows += 1
        if time.monotonic() - self._reported_at >= _REPORT_EVERY_SECONDS:
            self._reported_at = time.monotonic()
            self.say(f"  {self._rows:,} runs and {self.model_calls:,} model calls so far")


def _narrowed(program: Program, named: Collection[tuple[str, ...]]) -> tuple[Program, set[str]]:
    """Return the program less the LLM steps that these fields do not need, and the nodes needed."""
    graph, output = program.graph, program.graph.output.term
    if isinstance(output, terms.Record) and () not in named:
        items = zip(output.names, output.items, strict=True)
        kept = (item if (name,) in named else terms.Const(value=None) for name, item in items)
        output = output.model_copy(update={"items": tuple(kept)})
    needed: set[str] = set()
    for term in terms.walk(output):
        needed.update(term.writers if isinstance(term, terms.Slot) else ())
        needed.update([term.node] if isinstance(term, terms.NodeFact) else ())
    for node in reversed(graph.nodes):
        needed.update(graph.incoming[node.id] if node.id in needed else ())
    dropped: set[str] = set()
    for node in graph.nodes:
        if node.id not in needed and (_asks_a_model(node) or dropped & {*graph.incoming[node.id]}):
            dropped.add(node.id)
    if not dropped:
        return program, needed
    narrow = Graph(
        nodes=tuple(node for node in graph.nodes if node.id not in dropped),
        edges=tuple(edge for edge in graph.edges if edge.target not in dropped),
        output=type(graph.output)(text=graph.output.text, term=output),
        output_schema=graph.output_schema,
        concurrency=graph.concurrency,
    )
    fields = {name: getattr(program, name) for name in Program.model_fields}
    return Program.model_validate(fields | {"graph": narrow}), needed


def _asks_a_model(node: Node) -> bool:
    inside = (each for _, each in node.body.walk()) if isinstance(node, Nesting) else [node]
    return any(isinstance(each, LlmNode) for each in inside)
