"""Lowers the edges that leave one node. A SWITCH's cases become conditions on its slot."""

from dataclasses import dataclass

from lattice.compiler.parsing.syntax import EdgeAst, NodeAst
from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.checker import Checker
from lattice.compiler.typechecking.operators import comparable
from lattice.compiler.typechecking.scopes import EVERYTHING, Facts, Site, Typed
from lattice.compiler.typechecking.values import lower_condition
from lattice.lir.expressions import Expression, terms
from lattice.lir.nodes import Edge
from lattice.lir.traits import TRAITS
from lattice.lir.values import Json, compact

_CONDITIONS = ("when", "case", "default")


@dataclass(frozen=True)
class TypedEdge:
    """An LIR edge, with the facts that the type checker learns from it."""

    edge: Edge
    facts: Facts
    """What is known once it is taken."""


def lower_edges(node: NodeAst, edges: list[EdgeAst], site: Site) -> list[TypedEdge]:
    """Lower a node's outgoing edges. In `site`, the node already counts as an ancestor."""
    _check_twins(edges, site)
    switch = _Switch(node, edges, site) if node.op == "SWITCH" else None
    typed_edges = []
    for edge in edges:
        _check_outcomes(node, edge, site)
        is_ok = edge.outcomes == ("ok",)
        here = site.knowing(site.scope.facts_if_ok[node.id] if is_ok else 0)
        if "ok" not in edge.outcomes:
            for name in ("error", "code"):
                here = here.knowing(site.compilation.fact("present", (site.scope, node.id, name)))
        when = switch.condition(edge) if switch else None
        if switch and (cases := edge.fields.data("case")) and None not in cases:
            here = here.knowing(site.scope.facts_if_matched[node.id])
        if not switch and node.op:
            for key in edge.fields.given.keys() & {"case", "default"}:
                message = f"`{key}` belongs on an edge from a SWITCH, and `{node.id}` is {node.op}"
                site.findings.error("bad_edge", message, edge.fields.given[key].head, "use `when`")
        if tree := edge.fields.given.get("when"):
            errors = site.findings.errors
            written = lower_condition(tree, Checker(here), "when")
            when = _both(when, written.expression) if when else written.expression
            is_broken = site.findings.errors > errors  # Once mended, it may establish anything.
            here = here.knowing(EVERYTHING if is_broken else written.typed.if_true)
        fields = {"source": node.id, "target": edge.target, "outcomes": edge.outcomes}
        lowered = Edge.model_validate(fields | {"when": when, "at": edge.fields.at})
        typed_edges.append(TypedEdge(lowered, here.facts))
    return typed_edges


def _both(case: Expression, when: Expression) -> Expression:
    term = terms.Apply(function="and", items=(case.term, when.term), at=when.at)
    return Expression(text=f"{case.text} and ({when.text})", term=term, at=when.at)


def _check_twins(edges: list[EdgeAst], site: Site) -> None:
    plain: dict[tuple[str, str], EdgeAst] = {}
    conditional = []
    for edge in edges:
        if any(key in edge.fields for key in _CONDITIONS):
            conditional.append(edge)
        elif not edge.fields.broken:
            plain |= {(edge.target, outcome): edge for outcome in edge.outcomes}
    for edge in conditional:
        if all((edge.target, outcome) in plain for outcome in edge.outcomes):
            message = (
                f"this plain edge from `{edge.source}` to `{edge.target}` is always taken, "
                f"so the condition on line {edge.fields.at.line} has no effect"
            )
            at = plain[edge.target, edge.outcomes[0]].fields.at
            site.findings.error("hidden_edge", message, at, "remove the plain one")


def _check_outcomes(node: NodeAst, edge: EdgeAst, site: Site) -> None:
    for outcome in edge.outcomes:
        if (outcome, node.op) == ("ok", "FAIL") or (
            outcome == "unsure" and node.op and not TRAITS[node.op].may_be_unsure
        ):
            message = f"`{node.id}` is {node.op}, which never ends {outcome}"
            fix = "remove the edge, or write `outcome: failed`"
            site.findings.warning("impossible_outcome", message, edge.fields.at, fix)


class _Switch:
    """Turns the `case` and `default` of one SWITCH's edges into conditions."""

    def __init__(self, node: NodeAst, edges: list[EdgeAst], site: Site) -> None:
        self.site = site
        self.name = site.scope.lowered[node.id]["value"].text or node.id
        slot = terms.Slot(up=0, writers=(node.id,), name=self.name, at=node.fields.at)
        self.value = Typed(slot, site.scope.types[node.id])
        cases = [self.case(tree) for edge in edges for tree in edge.fields.each("case")]
        self.cases = sorted({compact(case): case for case in cases}.items())

    def case(self, tree: Tree) -> Json:
        """Return a case's value. Against labels, `case: 1` is the label "1"."""
        is_text = types.kinds(self.value.type) - {"null"} == {"string"}
        labels = types.only(self.value.type, "string").get("enum", ())
        as_written = is_text and tree.is_scalar and (tree.value is not None or tree.text in labels)
        return tree.text if as_written else tree.data

    def condition(self, edge: EdgeAst) -> Expression | None:
        fields, at = edge.fields, edge.fields.at
        is_default = fields.data("default", False)
        if "case" not in fields.given and not is_default:
            if "default" in fields.given:
                message = "`default` can only be true"
                self.site.findings.error("bad_edge", message, at, "remove it")
            return None
        if ("case" in fields and is_default) or edge.outcomes != ("ok",):
            message = "an edge takes one of `case`, `default` and an `outcome` other than ok"
            self.site.findings.error("bad_edge", message, at, "write an edge for each")
        cases = [self.case(tree) for tree in fields.each("case")]
        for tree, case in zip(fields.each("case"), cases, strict=True):
            term = terms.literal(case).model_copy(update={"at": tree.at})
            comparable(self.site, self.value, types.of_value(case), [term])
        cases = [case for _, case in self.cases] if is_default else cases
        function, against = (
            ("==", cases[0]) if len(cases) == 1 and not is_default else ("in", cases)
        )
        term = terms.Apply(
            function=function, items=(self.value.term, terms.literal(against)), at=at
        )
        text = f"{self.name} {function} {compact(against)}"
        if is_default:
            term, text = terms.Apply(function="not", items=(term,), at=at), f"not ({text})"
        return Expression(text=text, term=term, at=at)
