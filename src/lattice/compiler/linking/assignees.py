"""Checks each HUMAN node's assignee against `[people]`, and decides whom its approval stands for.

Guarantee: every name that a workflow writes out stands for enough people, and text that a model
wrote chooses an assignee only from a group that the workflow names.
"""

from collections.abc import Iterator

from lattice.compiler.linking.provenance import NO, YES, Place, generated
from lattice.lir import nodes
from lattice.lir.diagnostics import Diagnostic
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.terms import Apply, Const, Term
from lattice.lir.people import People


def assignee_faults(place: Place, people: People, prefix: str = "") -> Iterator[Diagnostic]:
    """Yield an error for each assignee in a graph, or in its bodies, that cannot be relied on."""
    for node in place.graph.nodes:
        path = prefix + node.id
        if isinstance(node, nodes.Nesting):
            yield from assignee_faults(place.inside(node), people, f"{path}/")
        elif isinstance(node, nodes.Human) and (assignee := node.assignee):
            for code, message, fix in _faults(node, assignee.term, place, people):
                yield Diagnostic("error", code, message, fix, path, assignee.at or node.at)


def _faults(
    node: nodes.Human, assignee: Term, place: Place, people: People
) -> Iterator[tuple[str, str, str]]:
    among = [node.among] if node.among else []
    for name in dict.fromkeys([*among, *_written_names(assignee)]):
        if not people.members(name):
            yield "unknown_person", f"there is no person or group `{name}`", people.fix_for(name)
        elif not (members := people.members(name, among)):
            if people.members(among[0]):
                yield "unknown_person", f"`{name}` is not among `{node.among}`", "change one"
        elif len(members) < node.approvals:
            message = f"{node.approvals} people must approve, and `{name}` has {len(members)}"
            yield "too_few_people", message, "assign it to a larger group"
    if not among and generated(assignee, node, place) is not NO:
        fix = "add `among: GROUP`, to limit whom it can name; or look the name up in your own data"
        yield "generated_assignee", "text that a model wrote would choose who answers", fix


def _written_names(assignee: Term) -> Iterator[str]:
    match assignee:
        case Const(value=str(name)):
            yield name
        case Apply(function="if", items=(_, *choices)) | Apply(function="??", items=(*choices,)):
            for each in choices:
                yield from _written_names(each)


def names_counted_as(group: str, human: nodes.Human, people: People) -> tuple[str, ...]:
    """List the values of a node's `among` or `assignee` that make its approval the group's."""
    if human.assignee is None:
        return ()
    within = people.within(group)
    if human.among and human.among in within:
        return (human.among,)
    if isinstance(assignee := human.assignee.term, Const):
        return tuple(name for name in within if name == assignee.value)
    return within


def is_assigned_within(group: str, human: nodes.Human, people: People) -> Term:
    """Build the condition that only members of a group could answer a node's question."""
    if not (human.assignee and (names := names_counted_as(group, human, people))):
        return NO
    if human.among in names or isinstance(human.assignee.term, Const):
        return YES
    return Apply(function="in", items=(human.assignee.term, terms.literal(list(names))))


def assigned_by_policy(human: nodes.Human, groups: list[str], people: People) -> nodes.Human:
    """Assign an agent's own question to the group that satisfies the most of its call's rules."""
    best = max(groups, key=lambda name: sum(name in people.within(each) for each in groups))
    return human.model_copy(update={"assignee": Expression(text=best, term=Const(value=best))})
