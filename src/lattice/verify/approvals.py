"""Finds the calls that an approval can permit: those whose arguments are known by then."""

import re
from collections.abc import Collection, Iterator

from lattice.lir import nodes
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.terms import Term
from lattice.lir.schema import types_of
from lattice.verify.ancestry import Ancestry

_APPROVED_BY = re.compile(r"""approved\s*\(\s*(?:by\s*=\s*)?(["'])(.+?)\1\s*\)""")


def groups_named_in(rule: str) -> list[str]:
    """List the people and groups whose approval the text of a policy asks for."""
    return [match[2] for match in _APPROVED_BY.finditer(rule)]


def can_approve(node: nodes.Node) -> bool:
    return (
        isinstance(node, nodes.Human)
        and "approved" in node.result.get("properties", ())
        and "object" in types_of(node.result)
    )


def permit_for(node: nodes.Node) -> nodes.Permit | None:
    """Describe a call as a request for approval shows it, or return None for any other node."""
    match node:
        case nodes.ToolCall():
            args = node.args
        case nodes.AgentCall():
            args = _named("task", node.task)
        case nodes.AgentRun():
            args = _named("task", node.input)
        case nodes.Call():
            args = _named("input", node.input)
        case _:
            return None
    return nodes.Permit(node=node.id, tool=node.callee, args=args)


def _named(name: str, given: Expression) -> Expression:
    return Expression(text=given.text, term=terms.Record(names=(name,), items=(given.term,)))


def late_writers(
    human: str, node: nodes.Node, ancestry: Ancestry
) -> Iterator[tuple[terms.Read, list[str]]]:
    """Yield each read in the call's arguments, with its writers that may end after the request."""
    permit = permit_for(node)
    for term in terms.walk(permit.args.term) if permit else ():
        if isinstance(term, terms.Slot | terms.NodeFact) and term.up == 0:
            writers = term.writers if isinstance(term, terms.Slot) else (term.node,)
            yield term, [each for each in writers if not ancestry.precedes(each, human)]


def unknown_at(human: str, node: nodes.Node, ancestry: Ancestry) -> str | None:
    """Name something that the call reads and that is not known when the person is asked."""
    for term, late in late_writers(human, node, ancestry):
        if isinstance(term, terms.NodeFact) and late:
            return f"$ctx.nodes.{term.node}"
        follows = (each == human or ancestry.precedes(human, each) for each in late)
        if isinstance(term, terms.Slot) and (len(late) == len(term.writers) or any(follows)):
            return term.name
    return None


def refused_by(humans: Collection[str], term: Term) -> Term:
    """Rewrite a condition as it would be if none of these people had approved."""
    match term:
        case terms.Member(name="approved", of=terms.Slot(up=0, writers=(name,))) if name in humans:
            return terms.Const(value=False)
    return terms.map_children(term, lambda child: refused_by(humans, child))
