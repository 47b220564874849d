"""Outlines a workflow's graph for drawing, from its source or from a compiled program."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from lattice.compiler.parsing.tree import Tree
from lattice.lir import nodes
from lattice.lir.expressions import Expression
from lattice.lir.expressions.terms import Record
from lattice.lir.traits import TRAITS
from lattice.lir.values import Json, as_text
from lattice.server.editing.graphs import listed

_LONGEST = 120


@dataclass(frozen=True)
class OutlineNode:
    """One node, as it is drawn."""

    id: str
    op: str
    summary: str
    body: "Outline | None"


@dataclass(frozen=True)
class OutlineEdge:
    """One edge, as it is drawn."""

    source: str
    target: str
    outcomes: list[str]
    condition: str
    at: list[int | str] | None
    """Where a file has it: under `edges`, or in a node's `after`."""


@dataclass(frozen=True)
class Outline:
    """A graph's nodes and edges, as they are drawn."""

    nodes: list[OutlineNode]
    edges: list[OutlineEdge]


def of_program(graph: nodes.Graph) -> Outline:
    """Outline a compiled graph. An agent is one block, though it compiles to many nodes."""
    drawn = []
    for node in graph.nodes:
        op = "AGENT" if isinstance(node, nodes.AgentRun) else node.op
        body = node.body if isinstance(node, nodes.Nesting) and op != "AGENT" else None
        summary = _summary(op, partial(_field, node))
        drawn.append(OutlineNode(node.id, op, summary, of_program(body) if body else None))
    switches = {each.id: each.value.text for each in graph.nodes if isinstance(each, nodes.Switch)}
    edges = [
        OutlineEdge(edge.source, edge.target, list(edge.outcomes), _condition(edge, switches), None)
        for edge in graph.edges
    ]
    return Outline(drawn, edges)


def of_source(graph: Tree | None, at: tuple[int | str, ...] = ()) -> Outline:
    """Outline as much of a source as can be drawn, whatever mistakes it has."""
    given = _children(_children(graph).get("nodes"))
    drawn, edges = [], []
    for name, node in given.items():
        fields, here = _children(node), (*at, "nodes", name)
        op = _text(fields.get("op"))
        body = of_source(fields.get("body"), (*here, "body")) if op in ("MAP", "LOOP") else None
        drawn.append(OutlineNode(name, op, _summary(op, partial(_data, fields)), body))
        for address, earlier in _items(fields.get("after"), (*here, "after")):
            edges.append(OutlineEdge(_text(earlier), name, ["ok"], "", address))
    for address, edge in _items(_children(graph).get("edges"), (*at, "edges")):
        fields = _children(edge)
        outcomes = [as_text(each) for each in listed(_data(fields, "outcome"))] or ["ok"]
        parts = (
            "otherwise" if _data(fields, "default") else _brief(_data(fields, "case")),
            _brief(_data(fields, "when")),
        )
        ends = _text(fields.get("from")), _text(fields.get("to"))
        edges.append(OutlineEdge(*ends, outcomes, " and ".join(filter(None, parts)), address))
    return Outline(drawn, [each for each in edges if {each.source, each.target} <= given.keys()])


def _condition(edge: nodes.Edge, switches: dict[str, str]) -> str:
    """Word an edge's condition.

    A SWITCH's `case` and `default` compile to tests of its value, and are shown as written.
    """
    if edge.when and edge.source in switches:
        value = re.escape(switches[edge.source])
        if re.fullmatch(rf"not \({value} in \[[^]]*\]\)", edge.when.text):
            return "otherwise"
        if label := re.fullmatch(rf'{value} == "([^"\\]+)"', edge.when.text):
            return _brief(label[1])
    return _brief(edge.when)


def _children(tree: Tree | None) -> dict[str, Tree]:
    return tree.value if tree and isinstance(tree.value, dict) else {}


def _items(tree: Tree | None, at: tuple[int | str, ...]) -> Iterator[tuple[list[int | str], Tree]]:
    if tree and isinstance(tree.value, list):
        yield from (([*at, index], each) for index, each in enumerate(tree.value))
    elif tree:
        yield list(at), tree


def _text(tree: Tree | None) -> str:
    return tree.text if tree and tree.is_scalar else ""


def _data(fields: dict[str, Tree], key: str) -> Json:
    return fields[key].data if key in fields else None


def _field(node: nodes.Node, key: str) -> object:
    # Not getattr: `schema` is a method of every Pydantic model.
    return vars(node).get(key)


def _summary(op: str, read: Callable[[str], object]) -> str:
    for key in TRAITS[op].summary_keys if op in TRAITS else ():
        value = read(key)
        if key in ("schema", "result") and isinstance(value, dict):
            value = value.get("properties") or value.get("$ref")
        if text := _brief(value):
            return f"corrects {text}" if key == "corrects" else text
    return ""


def _brief(value: object) -> str:
    if isinstance(value, dict | list | tuple):
        text = ", ".join(_brief(each) for each in list(value)[:_LONGEST])
    elif isinstance(value, Expression):
        text = _brief(value.term.names) if isinstance(value.term, Record) else value.text
    elif isinstance(value, nodes.Label):
        text = value.name
    else:
        text = "" if value is None else as_text(value)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"
