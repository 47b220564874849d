"""Traces each field of a workflow's output to the LLM node that gives it.

A field is traced back only through steps that pass a value on unchanged: variables, fields,
records, `??`, PACK, SWITCH, MERGE, CALL, and a person's correction. So the expected output also
says what the node should have answered. Where a field is computed, or comes out of a MAP or a
LOOP, it says nothing of the kind, and the node is no target.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from lattice.lir import nodes
from lattice.lir.expressions import terms
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.tuning.fields import Field, Leaf, Values, leaves_of, nested, value_at


@dataclass(frozen=True, eq=False)
class Target:
    """An LLM node, and the fields of the output that it gives."""

    step: str
    """As a run's events name it, such as `intake[]/intent`."""
    node: nodes.AnyLlmNode
    places: dict[Field, Field]
    """Each field of the output that it gives, and where in its answer that is."""

    @property
    def path(self) -> str:
        """Return the node's path, as `Graph.walk` gives it."""
        return self.step.replace("[]", "")

    @cached_property
    def leaves(self) -> dict[Field, Leaf]:
        return leaves_of(self.node.result)

    def wanted(self, expected: Mapping[Field, Json]) -> Values:
        """Return what these fields of the output say of the node's answer."""
        return {place: expected[field] for field, place in self.places.items() if field in expected}

    def is_right(self, expected: Mapping[Field, Json], answer: Json) -> bool | None:
        """Say whether the answer fits these fields, or return None if they say nothing of it."""
        if not (wanted := self.wanted(expected)):
            return None
        return all(
            self.leaves.get(place, _ANYTHING).same(value, value_at(answer, place))
            for place, value in wanted.items()
        )

    def answer(self, expected: Mapping[Field, Json]) -> Json:
        """Return the answer as an example gives it: of a chosen item, only the id.

        It may lack fields.
        """
        wanted = self.wanted(expected)
        if isinstance(self.node, nodes.Choose):
            return value_at(nested(wanted), (self.node.id_field,))
        return nested(wanted)

    def is_whole(self, expected: Mapping[Field, Json]) -> bool:
        """Say whether `answer` lacks nothing."""
        wanted = self.wanted(expected)
        if isinstance(self.node, nodes.Choose):
            return () in wanted or (self.node.id_field,) in wanted
        return () in wanted or self.leaves.keys() <= wanted.keys()


_ANYTHING = Leaf({}, is_optional=True, may_be_null=True)


@dataclass(frozen=True)
class _Scope:
    """A graph that is being traced, and the CALL through which it was entered."""

    graph: nodes.Graph
    prefix: str = ""
    call: nodes.Call | None = None
    outer: "_Scope | None" = None


def own_llm_nodes(program: Program) -> dict[str, nodes.AnyLlmNode]:
    """Return the LLM nodes by path, except an agent's generated ones, which cannot be tuned."""
    every = dict(program.graph.walk())
    agents = tuple(f"{path}/" for path, node in every.items() if isinstance(node, nodes.AgentRun))
    return {
        path: node
        for path, node in every.items()
        if isinstance(node, nodes.AnyLlmNode) and not path.startswith(agents)
    }


def targets_of(program: Program) -> list[Target]:
    found: dict[str, Target] = {}
    for field in leaves_of(program.graph.output_schema):
        origins = _Tracer().term(program.graph.output.term, field, _Scope(program.graph))
        for step, node, place in origins:
            found.setdefault(step, Target(step, node, {})).places.setdefault(field, place)
    return list(found.values())


_Origins = Iterator[tuple[str, nodes.AnyLlmNode, Field]]


class _Tracer:
    """Follows a field of the output back through the steps that pass it on unchanged."""

    def __init__(self) -> None:
        self._seen: set[tuple[str, Field]] = set()

    def term(self, term: terms.Term, field: Field, scope: _Scope) -> _Origins:
        match term:
            case terms.Member():
                yield from self.term(term.of, (term.name, *field), scope)
            case terms.Record() if field and field[0] in term.names:
                yield from self.term(term.items[term.names.index(field[0])], field[1:], scope)
            case terms.Apply(function="??"):
                for each in term.items:
                    yield from self.term(each, field, scope)
            case terms.Slot():
                for writer in term.writers:
                    yield from self._node(writer, field, scope)
            case terms.NodeFact(name="candidate"):
                yield from self._node(term.node, field, scope)
            case terms.Bound() if scope.call and scope.outer:
                yield from self.term(scope.call.input.term, field, scope.outer)

    def _node(self, name: str, field: Field, scope: _Scope) -> _Origins:
        if (visit := (scope.prefix + name, field)) in self._seen:
            return
        self._seen.add(visit)
        match node := scope.graph.by_id[name]:
            case nodes.Classify() | nodes.Extract() | nodes.Choose() | nodes.Write():
                yield scope.prefix + name, node, field
            case nodes.Human(corrects=str(corrected)):
                yield from self._node(corrected, field, scope)
            case nodes.Switch() | nodes.Pack(max_items=None, max_chars=None, max_tokens=None):
                yield from self.term(node.value.term, field, scope)
            case nodes.Merge() if node.strategy != "concat":
                for each in node.values:
                    yield from self.term(each.term, field, scope)
            case nodes.Call() if not isinstance(node, nodes.AgentRun):
                inner = _Scope(node.body, f"{scope.prefix}{name}[]/", node, scope)
                yield from self.term(node.body.output.term, field, inner)
