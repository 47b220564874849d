"""Walks a workflow's data, which may hold any mistake."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from lattice.lir.values import Json

Data: TypeAlias = dict[str, Json]

_NEVER_EXPRESSIONS = ("description", "schema", "labels", "body", "$literal")


def listed(value: Json) -> list[Json]:
    """Return the value as a list, since one item may stand alone where a list is taken."""
    return value if isinstance(value, list) else [] if value is None else [value]


def listed_nodes(graph: Data) -> Data:
    nodes = graph.get("nodes")
    return nodes if isinstance(nodes, dict) else {}


def mappings(value: Json) -> Iterator[Data]:
    return (each for each in listed(value) if isinstance(each, dict))


def nodes_of(graph: Data) -> Iterator[Data]:
    return mappings(list(listed_nodes(graph).values()))


def graphs_in(graph: Data, enters: Callable[[Data], bool]) -> Iterator[Data]:
    """Yield a graph, and the bodies at any depth that `enters` accepts."""
    yield graph
    for node in nodes_of(graph):
        if isinstance(body := node.get("body"), dict) and enters(body):
            yield from graphs_in(body, enters)


def rewrite_expressions(graph: Data, rewrite: Callable[[str], str]) -> None:
    """Rewrite each text that may be an expression in a graph, but not in its bodies."""
    for key in graph.keys() & {"edges", "output"}:
        graph[key] = with_texts(graph[key], rewrite)
    for node in nodes_of(graph):
        for key in node.keys() - _NEVER_EXPRESSIONS:
            node[key] = with_texts(node[key], rewrite)


def with_texts(value: Json, rewrite: Callable[[str], str]) -> Json:
    """Return a value with each of its texts rewritten, except under `$literal`."""
    if isinstance(value, dict) and "$literal" not in value:
        return {key: with_texts(each, rewrite) for key, each in value.items()}
    if isinstance(value, list):
        return [with_texts(each, rewrite) for each in value]
    return rewrite(value) if isinstance(value, str) else value
