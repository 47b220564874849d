"""The edits that blocks can make, as changes to a workflow's data."""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictInt

from lattice.compiler.parsing import grammar
from lattice.compiler.parsing.tree import MAX_DEPTH
from lattice.lir.errors import UsageError
from lattice.lir.nodes import NODE_ID
from lattice.lir.values import Json, as_text, json_fault, path_text
from lattice.server.editing.graphs import (
    Data,
    graphs_in,
    listed,
    listed_nodes,
    mappings,
    nodes_of,
    rewrite_expressions,
    with_texts,
)

Address = Annotated[list[StrictInt | str], Field(min_length=1, max_length=MAX_DEPTH)]
NodePath = Annotated[str, Field(description="A node's id, or in a body its path: `each/check`.")]


class _Edit(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SetValue(_Edit):
    """Sets the value at an address, such as `["nodes", "pay", "tool"]`."""

    do: Literal["set"]
    at: Address
    value: Any

    def apply(self, workflow: Data) -> None:
        if fault := json_fault(self.value):
            raise UsageError(f"this value cannot be used: {fault}")
        holder, last = _holder(workflow, self.at), self.at[-1]
        if isinstance(last, int) or last in holder:
            holder[last] = _as_before(holder[last], self.value)
        else:
            _insert(holder, str(last), _as_before(None, self.value), _order_at(self.at, holder))


class RemoveValue(_Edit):
    """Removes the value at an address."""

    do: Literal["remove"]
    at: Address

    def apply(self, workflow: Data) -> None:
        holder = _holder(workflow, self.at)
        if isinstance(self.at[-1], int) or self.at[-1] in holder:
            del holder[self.at[-1]]


class AddNode(_Edit):
    """Adds a node to a graph."""

    do: Literal["add_node"]
    node: NodePath
    value: dict[str, Any]

    def apply(self, workflow: Data) -> None:
        graph, name = _graph_of(workflow, self.node, exists=False)
        _require_free(graph, name)
        if fault := json_fault(self.value):
            raise UsageError(f"this node cannot be used: {fault}")
        graph["nodes"][name] = _as_before(None, self.value)


class RemoveNode(_Edit):
    """Removes a node and its edges. What else names it is left for the check to report."""

    do: Literal["remove_node"]
    node: NodePath

    def apply(self, workflow: Data) -> None:
        graph, name = _graph_of(workflow, self.node)
        del graph["nodes"][name]
        _drop(graph, "edges", lambda edge: isinstance(edge, dict) and name in _ends(edge))
        for node in nodes_of(graph):
            _drop(node, "after", lambda earlier: as_text(earlier) == name)


class RenameNode(_Edit):
    """Renames a node in its edges, `after`, `corrects`, `$ctx.nodes` and the policies too."""

    do: Literal["rename_node"]
    node: NodePath
    to: str

    def apply(self, workflow: Data) -> None:
        graph, name = _graph_of(workflow, self.node)
        _require_free(graph, self.to)
        graph["nodes"] = {self.to if k == name else k: node for k, node in graph["nodes"].items()}
        for edge in mappings(graph.get("edges")):
            self._replace(edge, ("from", "to"), name)
        for node in nodes_of(graph):
            self._replace(node, ("after", "corrects"), name)
        in_text = partial(self._in_text, name)
        for each in graphs_in(graph, lambda body: name not in listed_nodes(body)):
            rewrite_expressions(each, in_text)
        scope = self.node.removesuffix(name)
        for policy in mappings(workflow.get("policies")):
            at = policy.get("at")
            if isinstance(at, str) and f"{at}/".startswith(f"{self.node}/"):
                policy["at"] = scope + self.to + at.removeprefix(self.node)
            if "require" in policy and (not scope or as_text(at).startswith(scope)):
                policy["require"] = with_texts(policy["require"], in_text)

    def _replace(self, holder: Data, keys: tuple[str, ...], name: str) -> None:
        for key in holder.keys() & keys:
            names = [self.to if as_text(each) == name else each for each in listed(holder[key])]
            if names:
                holder[key] = names if isinstance(holder[key], list) else names[0]

    def _in_text(self, name: str, text: str) -> str:
        old = re.escape(name)
        new = f'["{self.to}"]' if "-" in self.to else f".{self.to}"
        return re.sub(rf"""(?<=\$ctx\.nodes)(\.{old}(?!\w)|\[["']{old}["']\])""", new, text)


class RenameLabel(_Edit):
    """Renames a node's label, in each `case` and comparison of the node's result too."""

    do: Literal["rename_label"]
    node: NodePath
    label: str
    to: str

    def apply(self, workflow: Data) -> None:
        graph, name = _graph_of(workflow, self.node)
        node = _mapping_in(graph["nodes"], name)
        labels = node.get("labels")
        if self.to in map(as_text, labels if isinstance(labels, dict) else listed(labels)):
            raise UsageError(f"there is already a label `{self.to}`", fix="choose another")
        if isinstance(labels, dict):
            node["labels"] = {self._renamed(key): each for key, each in labels.items()}
        elif labels:
            node["labels"] = self._renamed(labels)
        for holder in [node, *(each for each in nodes_of(graph) if each.get("corrects") == name)]:
            if "checks" in holder:
                holder["checks"] = with_texts(holder["checks"], partial(self._in_text, "$out"))
            if isinstance(variable := holder.get("out"), str):
                self._in_readers(graph, variable)

    def _renamed(self, value: Json) -> Json:
        if isinstance(value, list):
            return [self._renamed(each) for each in value]
        return self.to if as_text(value) == self.label else value

    def _in_readers(self, top: Data, variable: str) -> None:
        in_text = partial(self._in_text, variable)
        if "policies" in top:
            top["policies"] = with_texts(top["policies"], in_text)
        for graph in graphs_in(top, lambda b: all(n.get("out") != variable for n in nodes_of(b))):
            rewrite_expressions(graph, in_text)
            for edge in mappings(graph.get("edges")):
                source = listed_nodes(graph).get(as_text(edge.get("from")))
                if "case" in edge and isinstance(source, dict) and source.get("value") == variable:
                    edge["case"] = self._renamed(edge["case"])

    def _in_text(self, variable: str, text: str) -> str:
        """Rename the label where it is compared with the variable, on either side."""
        old, new = (json.dumps(each, ensure_ascii=False) for each in (self.label, self.to))
        label = f"(?:{re.escape(old)}|'{re.escape(self.label)}')"
        read, test = rf"{re.escape(variable)}(?![\w.\[])", r"\s*(?:[=!]=|(?:not\s+)?in\b)\s*"
        comparison = rf"{read}{test}(?:{label}|\[[^\]]*\])|{label}{test}{read}"
        return re.sub(comparison, lambda found: re.sub(label, lambda _: new, found[0]), text)


class Connect(_Edit):
    """Adds an edge between two nodes of one graph."""

    do: Literal["connect"]
    source: NodePath
    target: NodePath
    value: dict[str, Any] = Field(default={}, description="Its other keys, such as `when`.")

    def apply(self, workflow: Data) -> None:
        graph, source = _graph_of(workflow, self.source)
        other, target = _graph_of(workflow, self.target)
        if graph is not other:
            fix = "connect the MAP or LOOP itself: its body sees all that comes before it"
            raise UsageError("an edge cannot lead into or out of a body", fix=fix)
        if fault := json_fault(self.value):
            raise UsageError(f"this edge cannot be used: {fault}")
        edges = [*listed(graph.get("edges")), {"from": source, "to": target} | self.value]
        _insert(graph, "edges", edges, list(grammar.WORKFLOW))


Edit: TypeAlias = Annotated[
    SetValue | RemoveValue | AddNode | RemoveNode | RenameNode | RenameLabel | Connect,
    Field(discriminator="do"),
]


def _ends(edge: Data) -> tuple[str, str]:
    return as_text(edge.get("from")), as_text(edge.get("to"))


def _drop(holder: Data, key: str, is_dropped: Callable[[Json], bool]) -> None:
    items = listed(holder.get(key))
    kept = [each for each in items if not is_dropped(each)]
    if kept and len(kept) < len(items):
        holder[key] = kept
    elif items and not kept:
        del holder[key]


def _graph_of(workflow: Data, path: str, *, exists: bool = True) -> tuple[Data, str]:
    *owners, name = path.split("/")
    graph = workflow
    for owner in owners:
        node = listed_nodes(graph).get(owner)
        if not isinstance(node, dict) or node.get("op") not in ("MAP", "LOOP"):
            raise UsageError(f"there is no MAP or LOOP `{owner}`", code="unknown_node")
        graph = _mapping_in(node, "body")
    if name not in _mapping_in(graph, "nodes") and exists:
        raise UsageError(f"there is no node `{path}`", code="unknown_node")
    return graph, name


def _mapping_in(holder: Data, key: str) -> Data:
    if holder.get(key) is None:
        _insert(holder, key, {}, list(grammar.WORKFLOW))
    if not isinstance(found := holder[key], dict):
        raise UsageError(f"`{key}` must be a mapping", fix="mend it in the text view")
    return found


def _require_free(graph: Data, name: str) -> None:
    if not re.fullmatch(NODE_ID, name):
        fix = "begin with a letter, and use only letters, digits, `_` and `-`"
        raise UsageError(f"`{name}` cannot be a node's id", fix=fix, code="bad_id")
    if name in graph["nodes"]:
        raise UsageError(f"there is already a node `{name}`", fix="choose another", code="bad_id")


def _holder(workflow: Data, address: list[int | str]) -> Any:
    """Return the list or mapping that the last step is in.

    Mappings on the way are made as needed.
    """
    holder: Any = workflow
    for depth, step in enumerate(address, 1):
        is_item = isinstance(holder, list) and isinstance(step, int) and 0 <= step < len(holder)
        if not is_item and not (isinstance(holder, dict) and isinstance(step, str)):
            raise UsageError(f"there is nothing at `{path_text(tuple(address[:depth]))}`")
        if depth < len(address):
            if not is_item and holder.get(step) is None:
                if address[depth - 2 : depth - 1] == ["nodes"]:
                    raise UsageError(f"there is no node `{step}`", code="unknown_node")
                _insert(holder, str(step), {}, _order_at(address[:depth], holder))
            holder = holder[step]
    return holder


def _order_at(address: list[int | str], holder: Data) -> list[str]:
    """Return the usual order of the keys beside this one. A node's `out` stays last."""
    if len(address) == 1:
        return list(grammar.WORKFLOW)
    return [str(address[-1]), "out"] if "op" in holder and address[-3:-2] == ["nodes"] else []


def _insert(holder: Data, key: str, value: Json, order: list[str]) -> None:
    """Put a new key before the first of those that usually follow it."""
    later = order[order.index(key) + 1 :] if key in order and key not in holder else []
    names = list(holder)
    first = next((n for n, name in enumerate(names) if name in later), len(names))
    moved = {name: holder.pop(name) for name in names[first:]}
    holder[key] = value
    holder.update(moved)


def _as_before(old: Json, new: Json) -> Json:
    """Keep the order of keys, which a browser changes: it sorts digits, and adds a key last."""
    if isinstance(new, dict):
        before = old if isinstance(old, dict) else {}
        names = list(new)
        if before.keys() == new.keys() or any(name.isdigit() for name in names):
            names = [name for name in before | new if name in new]
        return {name: _as_before(before.get(name), new[name]) for name in names}
    if isinstance(new, list):
        items = old if isinstance(old, list) and len(old) == len(new) else [None] * len(new)
        return [_as_before(*pair) for pair in zip(items, new, strict=True)]
    return int(new) if isinstance(new, float) and new.is_integer() and abs(new) < 2**53 else new
