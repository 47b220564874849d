"""Derives a built graph's edges from what its nodes read."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from lattice.compiler.parsing.python_values import tree_of
from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking.values import LITERAL

_READ = re.compile(r"\$(?:vars|tmp)\.\w+|(?<=\$ctx\.nodes\.)[\w-]+")
_NEVER_CODE = frozenset({"schema", "labels", "description", "out", LITERAL})


@dataclass
class AddedNode:
    """A node that was added to the builder, before its edges are derived."""

    tree: Tree
    when: Tree | None
    after: list[str]
    reads: set[str] = field(default_factory=set)
    """Variables, and the ids of nodes that it reads through `$ctx`."""


def reads_in(tree: Tree | None) -> set[str]:
    if tree is None or tree.is_scalar:
        return set(_READ.findall(tree.value)) if tree and isinstance(tree.value, str) else set()
    if isinstance(tree.value, dict):
        return set().union(*(reads_in(each) for key, each in tree.value.items() if key != LITERAL))
    return set().union(*map(reads_in, tree.value))


def reads_of(fields: dict[str, Tree]) -> set[str]:
    return set().union(*(reads_in(tree) for key, tree in fields.items() if key not in _NEVER_CODE))


def wired(added: dict[str, AddedNode], stated: list[Tree]) -> tuple[dict[str, Tree], list[Tree]]:
    """Return the nodes and edges. A read implies an edge, unless stated edges already lead from
    there.
    """
    suppliers = {name: name for name in added} | {
        node.tree.value["out"].value: name
        for name, node in added.items()
        if "out" in node.tree.value
    }
    given: dict[str, list[Tree]] = defaultdict(list)
    for edge in stated:
        given[edge.value["to"].value].append(edge)
    parents: dict[str, list[str]] = {}
    nodes: dict[str, Tree] = {}
    edges: list[Tree] = []
    for name, node in added.items():
        at, own = node.tree.at, given.pop(name, [])
        direct = [edge.value["from"].value for edge in own]
        if (target := node.tree.value.get("corrects")) and not _reaches(
            direct, target.value, parents
        ):
            own.append(tree_of({"from": target, "to": name, "outcome": ["unsure", "failed"]}, at))
            direct.append(target.value)
        tested = sorted({suppliers[each] for each in reads_in(node.when) if each in suppliers})
        read = {suppliers[each] for each in node.reads if each in suppliers} - {name}
        implied = {each for each in (*read, *tested) if not _reaches(direct, each, parents)}
        plain = sorted((implied | set(node.after)) - set(direct))
        parents[name] = [*direct, *plain]
        nodes[name] = node.tree
        own += [tree_of({"from": source, "to": name}, at) for source in plain]
        if node.when:
            sees_all = (
                each for each in plain if all(_reaches([each], other, parents) for other in tested)
            )
            own = _conditioned(name, node.when, own, next(sees_all, None), nodes)
        edges += own
    return nodes, edges + [edge for unclaimed in given.values() for edge in unclaimed]


def _conditioned(
    name: str, when: Tree, edges: list[Tree], carrier: str | None, nodes: dict[str, Tree]
) -> list[Tree]:
    """Put a node's `when` on an edge. If no edge sees all that it reads, add a node before it."""
    at, fields = nodes[name].at, nodes[name].value
    if carrier is None or "join" in fields:
        carrier = f"{name}-when"
        gate = {"op": "PACK", "value": True} | (
            {"join": fields["join"]} if "join" in fields else {}
        )
        nodes[carrier] = tree_of(gate, at)
        edges = [edge.holding(edge.value | {"to": Tree(carrier, at)}) for edge in edges]
    kept = [edge for edge in edges if edge.value["from"].value != carrier]
    return [*kept, tree_of({"from": carrier, "to": name, "when": when}, at)]


def _reaches(starts: list[str], goal: str, parents: dict[str, list[str]]) -> bool:
    """Say whether `goal` is one of these nodes, or an ancestor of one."""
    seen, waiting = set(starts), list(starts)
    while waiting and goal not in seen:
        fresh = set(parents.get(waiting.pop(), ())) - seen
        seen |= fresh
        waiting += fresh
    return goal in seen
