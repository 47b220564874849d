"""Traces each argument of a call back to what it is made from.

Two runs of one row give a call the same arguments only if those come from the row and constants. A
model, a person, another call or the clock may give others. The trace says which arguments can vary
so, and which fields of the row they depend on, so that the call can be recognised by those instead.
It also says whether an argument carries anything of the row, or only a label.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, reduce
from typing import Literal, TypeAlias

from lattice.contracts.effects import CallTool
from lattice.lir import nodes
from lattice.lir.expressions import terms
from lattice.lir.program import Program
from lattice.lir.schema import Schema, types_of, without_null

Fields: TypeAlias = tuple[str, ...]
"""A part of a value. Lists are passed through, and `()` is all of it."""

Kind: TypeAlias = Literal[
    "carries",  # a field of the input, whose content is in the value
    "reads",  # a field of the input that only bears on it
    "text",  # a constant
    "answer",  # a field that a model extracted, a person typed or a call returned
    "label",  # a label that a model picked
    "prose",  # text that a model wrote, to this instruction
    "written",  # anything that a model or a person made up, as against a call
    "item",  # an item of a list that was written
    "listed",  # an item of a list that a call returned
    "run",  # the run's id or time
]
Trace: TypeAlias = frozenset[tuple[Kind, Fields]]

_NOTHING: Trace = frozenset()
_ANYTHING: Trace = frozenset({("reads", ()), ("answer", ())})
_WRITTEN: Trace = frozenset({("written", ())})
_MAX_DEPTH = 40


@lru_cache(4096)
def parts(trace: Trace, *kinds: Kind) -> tuple[Fields, ...]:
    """Return the trace's parts of these kinds, in order."""
    return tuple(sorted({part for kind, part in trace if kind in kinds}))


def is_label(schema: Schema, fields: Fields = ()) -> bool:
    """Tell whether a part of a value can only be one of a few that its schema lists."""
    schema = without_null(schema)
    if "items" in schema:
        return is_label(schema["items"], fields)
    if fields:
        return is_label(schema.get("properties", {}).get(fields[0], {}), fields[1:])
    return "enum" in schema or "const" in schema or types_of(schema) <= {"boolean", "null"}


@dataclass(frozen=True)
class CallTrace:
    """What one node's call is made from."""

    arguments: dict[str, Trace]
    others: Trace
    """For any argument that the node and the tool do not name."""
    key: Trace
    agent: str | None
    """The path of the built-in agent whose model chooses the call, if one does."""


class DataFlow:
    """The traces of a program's calls, each worked out on first use."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._root = _Scope(program, program.graph)
        self._calls: dict[str, CallTrace] = {}
        self._labels: dict[tuple[bool, str], set[str]] = {}

    @cached_property
    def key(self) -> Trace:
        """The trace of the workflow's key."""
        return self._root.term(self._program.key.term) if self._program.key else _NOTHING

    def call(self, path: str) -> CallTrace:
        """Trace the call of the node with this path, such as `lines/pay`."""
        if path not in self._calls:
            self._calls[path] = self._trace(path)
        return self._calls[path]

    def schema(self, call: CallTool) -> Schema:
        """Return the schema of a call's arguments."""
        return (self._program.agents if call.agent else self._program.tools)[call.name].arguments

    def takes_label(self, call: CallTool, argument: str) -> bool:
        """Tell whether an argument can only be one of a few values that its tool lists."""
        if (callee := (call.agent, call.name)) not in self._labels:
            schema = without_null(self.schema(call))
            names = schema.get("properties", ())
            self._labels[callee] = {name for name in names if is_label(schema, (name,))}
        return argument in self._labels[callee]

    def _trace(self, path: str) -> CallTrace:
        scope, (*outer, name) = self._root, path.split("/")
        for depth, each in enumerate(outer, 1):
            holder = scope.graph.by_id[each]
            if isinstance(holder, nodes.AgentRun):
                return CallTrace({}, scope.result(each, ()), _NOTHING, "/".join(outer[:depth]))
            assert isinstance(holder, nodes.Nesting)
            scope = scope.inside(holder)
        node = scope.graph.by_id[name]
        if isinstance(node, nodes.AgentCall):
            return CallTrace({"task": scope.term(node.task.term)}, _NOTHING, _NOTHING, None)
        assert isinstance(node, nodes.ToolCall)
        args, declared = node.args.term, self._program.signature_of(node).arguments
        names = args.names if isinstance(args, terms.Record) else declared.get("properties", ())
        traces = {each: scope.term(args, (each,)) for each in names}
        key = scope.term(node.key.term) if node.key else _NOTHING
        return CallTrace(traces, scope.term(args), key, None)


@dataclass(eq=False)
class _Scope:
    """Traces values back through one graph."""

    program: Program
    graph: nodes.Graph
    outer: "_Scope | None" = None
    owner: nodes.Nesting | None = None
    _known: dict[tuple[str, Fields], Trace] = field(default_factory=dict)
    _open: list[str] = field(default_factory=list)
    """The nodes being traced, here and in the scopes around."""

    def inside(self, node: nodes.Nesting) -> "_Scope":
        return _Scope(self.program, node.body, self, node, {}, self._open)

    def term(
        self, term: terms.Term, fields: Fields = (), names: Mapping[str, terms.Term] = {}
    ) -> Trace:
        """Trace a part of a term's value. `names` has the list behind each local variable."""
        match term:
            case terms.Const(value=value):
                return frozenset({("text", (value,))}) if isinstance(value, str) else _NOTHING
            case terms.Local(name=name):
                others = {each: over for each, over in names.items() if each != name}
                return self.term(names[name], fields, others) if name in names else _ANYTHING
            case (
                terms.Member(of=of, name=name)
                | terms.Item(of=of, index=terms.Const(value=str(name)))
            ):
                return self.term(of, (name, *fields), names)
            case terms.Item():
                return self.term(term.of, (), names) | _indirect(self.term(term.index, (), names))
            case terms.Comprehension():
                item = self.term(term.item, fields, {**names, term.name: term.over})
                return item | _indirect(self.term(term.over, fields, names))
            case terms.Record() if fields:
                items = zip(term.names, term.items, strict=True)
                return _union(self.term(v, fields[1:], names) for n, v in items if n == fields[0])
            case terms.Apply(function="if", items=(condition, *branches)):
                chosen = _union(self.term(each, fields, names) for each in branches)
                return chosen | _indirect(self.term(condition, (), names))
            case terms.ListOf() | terms.Apply(function="??" | "+"):
                return _union(self.term(each, fields, names) for each in term.items)
            case terms.Record() | terms.Template() | terms.Apply():
                return _union(self.term(each, (), names) for each in term.items)
            case terms.Slot():
                return _union(self._up(term.up).result(each, fields) for each in term.writers)
            case terms.Bound():
                return self._up(term.up).bound(fields)
            case terms.NodeFact(name="candidate"):
                return self._up(term.up).result(term.node, fields)
            case terms.NodeFact():
                return _indirect(self._up(term.up).result(term.node, ())) | {("answer", ())}
            case terms.Context():
                return _NOTHING if term.name == "index" else frozenset({("run", (term.name,))})

    def bound(self, fields: Fields) -> Trace:
        owner, outer = self.owner, self.outer
        if owner is None or outer is None:
            kind: Kind = "reads" if is_label(self.program.input, fields) else "carries"
            return frozenset({(kind, fields)})
        if isinstance(owner, nodes.Map):
            return outer.items(owner.over.term, fields)
        if isinstance(owner, nodes.Loop):
            return outer.term(owner.start.term, fields) | self.result("", fields)
        return outer.term(owner.input.term, fields)

    def items(self, over: terms.Term, fields: Fields) -> Trace:
        """Trace a MAP's items. Those that a tool lists are facts, as the rows of a file are."""
        trace = self.term(over, fields)
        if ("written", ()) in trace:
            return trace | {("item", ())}
        return frozenset({("listed", ())}) if parts(trace, "answer") else trace

    def result(self, name: str, fields: Fields) -> Trace:
        """Trace a node's result or, with no name, the graph's output."""
        if len(self._open) > _MAX_DEPTH:
            return _ANYTHING
        if (name, fields) not in self._known:
            self._known[name, fields] = _NOTHING  # A LOOP's later rounds add nothing new.
            self._open.append(name)
            node = self.graph.by_id.get(name)
            found = self._node(node, fields) if node else self.term(self.graph.output.term, fields)
            self._known[name, fields] = found
            self._open.pop()
        return self._known[name, fields]

    def _node(self, node: nodes.Node, fields: Fields) -> Trace:
        answer: Trace = frozenset({("answer", fields[-1:])})
        label: Trace = frozenset({("label", ())})
        match node:
            case nodes.Pack() | nodes.Switch():
                return self.term(node.value.term, fields)
            case nodes.Merge():
                return _union(self.term(each.term, fields) for each in node.values)
            case nodes.AgentRun() | nodes.AgentCall():
                task = node.task if isinstance(node, nodes.AgentCall) else node.input
                trace = self.term(task.term)
                prose = parts(trace, "text") or [()]
                return _given(trace) | {("prose", part) for part in prose} | _WRITTEN
            case nodes.Map() | nodes.Loop() | nodes.Call():
                return self.inside(node).result("", fields)
            case nodes.Choose():
                options = self.term(node.options.term, fields)
                return options | _indirect(self.term(node.input.term)) | label
            case nodes.Classify() | nodes.Extract() | nodes.Write():
                told = self.term(node.instruction.term) if node.instruction else _NOTHING
                given = _given(self.term(node.input.term) | told)
                if is_label(node.result, fields):
                    return _indirect(given) | label
                if isinstance(node, nodes.Write):
                    prose = parts(told, "text") or [()]
                    return _indirect(given) | {("prose", part) for part in prose} | _WRITTEN
                return given | answer | _WRITTEN
            case nodes.Human(corrects=str(corrected)):
                return self.result(corrected, fields) | answer
            case nodes.ToolCall():
                given = _given(self.term(node.args.term))
                # A look-up may have a new answer for a new row, though it is asked the same.
                is_lookup = given and self.program.signature_of(node).effect == "read"
                return given | answer | (_ANYTHING if is_lookup else _NOTHING)
            case _:
                return _ANYTHING | _WRITTEN

    def _up(self, levels: int) -> "_Scope":
        return self.outer._up(levels - 1) if levels and self.outer else self


def _union(traces: Iterable[Trace]) -> Trace:
    return reduce(frozenset.union, traces, _NOTHING)


def _given(trace: Trace) -> Trace:
    """Keep only the input's fields, for a step whose result says nothing of how it was asked."""
    return frozenset(each for each in trace if each[0] in ("carries", "reads", "listed"))


def _indirect(trace: Trace) -> Trace:
    """Return the trace of something that only chooses a value, and is no part of it."""
    kinds: dict[Kind, Kind] = {"carries": "reads", "answer": "label", "prose": "label"}
    return frozenset(
        (kinds.get(kind, kind), part)
        for kind, part in trace
        if kind not in ("text", "written", "listed")
    )
