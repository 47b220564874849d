"""Taint analysis for `generated(x)`: whether a model or an agent wrote any part of a value.

The value is traced back field by field. Where the answer depends on which branch ran, it is a term
that asks the run. Where the run cannot be asked, as inside a body that has ended, it is true if it
could be.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import TypeAlias, assert_never

from lattice.compiler.typechecking.operators import POLICY_ARITY
from lattice.lir import nodes
from lattice.lir.expressions import terms
from lattice.lir.expressions.terms import Apply, Const, Term
from lattice.lir.schema import types_of
from lattice.lir.values import Json
from lattice.verify.ancestry import Ancestry

YES, NO = Const(value=True), Const(value=False)

Fields: TypeAlias = tuple[str, ...]
"""The part of a value that is asked about. Lists are passed through, and `()` is all of it."""

_Origin: TypeAlias = Callable[[Fields], Term]

_RECALLING_TOOLS = ("memory.get", "memory.search")
"""They may return what a model wrote in any earlier run."""
_MAX_STEPS = 80
_MAX_TERMS = 400


@dataclass(eq=False)
class Place:
    """A graph, and the node whose body it is."""

    graph: nodes.Graph
    gives_facts: Callable[[str], bool]
    """Whether a tool is declared to be a source of facts."""
    outer: "Place | None" = None
    owner: nodes.Nesting | None = None
    recalls: set[tuple[str, bool]] = field(default_factory=set)
    """In an agent's rounds: each tool that a policy asks about, and if it must have succeeded."""
    _callers: dict[str, int] = field(default_factory=dict)

    @cached_property
    def ancestry(self) -> Ancestry:
        return Ancestry(self.graph)

    def inside(self, node: nodes.Nesting) -> "Place":
        return Place(node.body, self.gives_facts, self, node)

    def outward(self, name: str) -> Iterator[tuple["Place", str]]:
        """Yield this place and each one around it, with the node there that holds this one."""
        yield self, name
        if self.outer and self.owner:
            yield from self.outer.outward(self.owner.id)

    def callers(self, tool: str) -> int:
        """Return the nodes that call a tool, themselves or in a body, as a group of `ancestry`."""

        def calls(node: nodes.Node) -> bool:
            if isinstance(node, nodes.Nesting):
                return any(map(calls, node.body.nodes))
            return isinstance(node, nodes.ToolCall) and node.tool == tool

        if tool not in self._callers:
            self._callers[tool] = self.ancestry.group(n.id for n in self.graph.nodes if calls(n))
        return self._callers[tool]


def any_of(cases: Iterable[Term]) -> Term:
    return _connect("or", cases, YES, NO)


def all_of(cases: Iterable[Term]) -> Term:
    return _connect("and", cases, NO, YES)


def _connect(function: str, cases: Iterable[Term], decisive: Term, neutral: Term) -> Term:
    kept = []
    for case in cases:
        if case is decisive:
            return decisive
        kept += [] if case is neutral else [case]
    return Apply(function=function, items=tuple(kept)) if kept[1:] else next(iter(kept), neutral)


def negation(term: Term) -> Term:
    return NO if term is YES else YES if term is NO else Apply(function="not", items=(term,))


def ended(node: str, up: int, outcome: str) -> Term:
    fact = terms.NodeFact(up=up, node=node, name="outcome")
    return Apply(function="==", items=(fact, Const(value=outcome)))


def generated(term: Term, node: nodes.Node, place: Place) -> Term:
    """Build a term, for a guard on `node`, that is true where a model may have written `term`."""
    trace = _Trace(place, 0, [0])
    names: dict[str, _Origin] = {}
    if isinstance(node, nodes.ToolCall):
        names[terms.ARGUMENTS] = partial(trace.term, node.args.term, {})
    for each in _comprehensions(node):  # A variable of the policy's own, around this call.
        names[each.name] = _either(names.get(each.name), partial(trace.term, each.over, {**names}))
    return trace.term(term, names, ())


def _comprehensions(node: nodes.Node) -> Iterator[terms.Comprehension]:
    every = (term for guard in node.guards for term in terms.walk(guard.require.term))
    return (term for term in every if isinstance(term, terms.Comprehension))


def _either(one: _Origin | None, other: _Origin) -> _Origin:
    return lambda fields: any_of(each(fields) for each in (one, other) if each)


@dataclass(eq=False)
class _Trace:
    """Traces values back through one scope, giving terms that are true where a model wrote them."""

    place: Place
    up: int | None
    """How far out from the guard this scope is, or None if the guard cannot read it."""
    depth: list[int]
    """How many nodes back the trace now is. One cell is shared with the scopes around."""
    around: "_Trace | None" = None
    rounds: frozenset[Fields] = frozenset()
    """The fields being traced through later rounds of this LOOP, which add nothing new."""
    _known: dict[tuple[str, Fields], Term] = field(default_factory=dict)

    def term(self, term: Term, names: Mapping[str, _Origin], fields: Fields) -> Term:
        match term:
            case terms.Local():
                return names[term.name](fields) if term.name in names else YES
            case terms.Member():
                return self.term(term.of, names, (term.name, *fields))
            case terms.Item(index=Const(value=str(name))):
                return self.term(term.of, names, (name, *fields))
            case terms.Item():  # A model's index or key is only a choice among the items.
                return self.term(term.of, names, fields if isinstance(term.index, Const) else ())
            case terms.Comprehension():
                item = partial(self.term, term.over, names)
                return self.term(term.item, {**names, term.name: item}, fields)
            case terms.Record() if fields:
                named = (
                    item for n, item in zip(term.names, term.items, strict=True) if n == fields[0]
                )
                return any_of(self.term(item, names, fields[1:]) for item in named)
            case Apply(function="??"):
                return self.first(term.items, names, fields)
            case Apply(function="if", items=(condition, then, otherwise)):
                # Like a label on an edge, the condition only chooses between the two.
                first, second = (self.term(each, names, fields) for each in (then, otherwise))
                return _cases([(self._holds(condition), first), (None, second)])
            case terms.ListOf() | Apply(function="+"):
                return any_of(self.term(item, names, fields) for item in term.items)
            case terms.Record() | terms.Template() | Apply():
                return any_of(self.term(item, names, ()) for item in term.items)
            case terms.Slot():
                return self._out(term.up).variable(term, fields)
            case terms.Bound():
                return self._out(term.up).bound(fields)
            case terms.NodeFact(name="candidate"):
                return self._out(term.up).candidate(term.node, fields)
            case terms.NodeFact(name="error"):  # A message may quote the value that it is about.
                return YES
        return NO

    def first(self, values: Iterable[Term], names: Mapping[str, _Origin], fields: Fields) -> Term:
        """Trace the first of these values that is set."""
        return _cases([(self._is_set(each), self.term(each, names, fields)) for each in values])

    def variable(self, slot: terms.Slot, fields: Fields) -> Term:
        def wrote(name: str) -> Term | None:
            return None if self.up is None else ended(name, self.up, "ok")

        return _cases([(wrote(name), self.node(name, fields)) for name in slot.writers])

    def candidate(self, name: str, fields: Fields) -> Term:
        """Trace a node's candidate. A rejected reply is the model's own text, even among labels."""
        is_model = isinstance(self.place.graph.by_id[name], nodes.LlmNode)
        rejected = YES if self.up is None else ended(name, self.up, "failed")
        return any_of((self.node(name, fields), rejected if is_model else NO))

    def node(self, name: str, fields: Fields) -> Term:
        if (name, fields) not in self._known:
            self.depth[0] += 1
            is_near = self.depth[0] < _MAX_STEPS
            found = self._result(self.place.graph.by_id[name], fields) if is_near else YES
            self.depth[0] -= 1
            is_large = next(islice(terms.walk(found), _MAX_TERMS, None), None) is not None
            self._known[name, fields] = YES if is_large else found
        return self._known[name, fields]

    def bound(self, fields: Fields) -> Term:
        match owner := self.place.owner:
            case nodes.Map():
                return self._outer.term(owner.over.term, {}, fields)
            case nodes.AgentRun():
                return self._outer.term(owner.input.term, {}, ())
            case nodes.Call():
                return self._outer.term(owner.input.term, {}, fields)
            case nodes.Loop() if fields not in self.rounds:
                if len(self.rounds) > 4:
                    return YES
                before = _Trace(self.place, None, self.depth, self._outer, self.rounds | {fields})
                carried = before.term(owner.body.output.term, {}, fields)
                return any_of((self._outer.term(owner.start.term, {}, fields), carried))
        return NO

    def _result(self, node: nodes.Node, fields: Fields) -> Term:
        match node:
            case nodes.Extract() | nodes.Write() | nodes.AgentCall() | nodes.AgentRun():
                return YES
            case nodes.Choose():
                return self.term(node.options.term, {}, fields)
            case nodes.Human() if node.corrects:  # The person may accept the candidate as it is.
                return self.node(node.corrects, fields)
            case nodes.Pack() | nodes.Switch():
                return self.term(node.value.term, {}, fields)
            case nodes.Merge(strategy="first"):
                return self.first((each.term for each in node.values), {}, fields)
            case nodes.Merge():
                return self._merged(node, fields)
            case nodes.Map() | nodes.Loop() | nodes.Call():
                inside = _Trace(self.place.inside(node), None, self.depth, self)
                return inside.term(node.body.output.term, {}, fields)
            case nodes.ToolCall():
                return self._from_tool(node)
            case nodes.Classify() | nodes.Human() | nodes.Wait() | nodes.Fail():
                return NO
            case _:
                assert_never(node)

    def _from_tool(self, node: nodes.ToolCall) -> Term:
        """Trace a tool's result, which may echo its arguments unless the tool is a
        source of facts.
        """
        is_memory = node.tool in _RECALLING_TOOLS
        if self.place.gives_facts(node.tool):
            return self.term(node.args.term, {}, ("default",)) if is_memory else NO
        return YES if is_memory else self.term(node.args.term, {}, ())

    def _merged(self, node: nodes.Merge, fields: Fields) -> Term:
        """Trace a MERGE's field.

        Where a later value has it, an earlier one's does not get through.
        """
        cases: list[Term] = []
        hidden: list[Term] = []
        for value in reversed(node.values):
            is_set = self._is_set(value.term) or YES
            cases.append(
                all_of((self.term(value.term, {}, fields), is_set, negation(any_of(hidden))))
            )
            if (
                node.strategy != "concat"
                and fields
                and self._overrides(node, value.term, fields[0])
            ):
                hidden.append(self._is_set(value.term) or NO)
        return any_of(cases)

    def _overrides(self, node: nodes.Merge, value: Term, name: str) -> bool:
        """Say whether the value, if set, surely has this field and replaces earlier ones."""
        if isinstance(value, terms.Record):
            declared = node.result.get("properties", {}).get(name, {})
            return name in value.names and _replaces(node, declared)
        if not isinstance(value, terms.Slot):
            return False
        by_id = self._out(value.up).place.graph.by_id
        results = [by_id[writer].result for writer in value.writers]
        return all(
            name in each.get("required", ())
            and _replaces(node, each.get("properties", {}).get(name, {}))
            for each in results
        )

    def _is_set(self, term: Term) -> Term | None:
        moved = self._at_guard(term)
        return moved and Apply(function="exists", items=(moved,))

    def _holds(self, condition: Term) -> Term | None:
        moved = self._at_guard(condition)
        return moved and Apply(function="??", items=(moved, NO))

    def _at_guard(self, term: Term) -> Term | None:
        """Rewrite a term so that the guard can evaluate it, or return None if it cannot."""
        if self.up is None or any(map(_needs_its_place, terms.walk(term))):
            return None
        return terms.moved_out(term, self.up)

    @cached_property
    def _outer(self) -> "_Trace":
        assert self.place.outer is not None and (self.around or self.up is not None)
        return self.around or _Trace(self.place.outer, (self.up or 0) + 1, self.depth)

    def _out(self, up: int) -> "_Trace":
        return self._outer._out(up - 1) if up else self


def _needs_its_place(term: Term) -> bool:
    is_policy_test = isinstance(term, Apply) and term.function in POLICY_ARITY
    return is_policy_test or isinstance(term, terms.Local)


def _replaces(node: nodes.Merge, declared: Json) -> bool:
    return node.strategy == "shallow" or "object" not in types_of(declared)


def _cases(cases: list[tuple[Term | None, Term]]) -> Term:
    """Build the answer of the first case that applies. One that cannot be tested may apply."""
    if len(cases) > _MAX_STEPS:
        return any_of(answer for _, answer in cases)
    found = cases[-1][1] if cases else NO
    for applies, answer in reversed(cases[:-1]):
        if answer is found:
            continue
        if applies is None:
            found = any_of((answer, found))
        else:
            found = any_of((all_of((applies, answer)), all_of((negation(applies), found))))
    return found
