"""`<workflow>.tuned.json`: its format, and how linking puts it into a program.

Tuning is a measurement, so each node's entry records what was measured. Where any of that has
changed, the entry is reported and left out.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeAlias

from pydantic import Field, ValidationError

from lattice.compiler.parsing.findings import Findings
from lattice.compiler.parsing.reader import read_text
from lattice.compiler.typechecking.scopes import Compilation
from lattice.lir.advice import by_command
from lattice.lir.base import Frozen, rebuilt
from lattice.lir.diagnostics import Location
from lattice.lir.errors import FileError
from lattice.lir.ladder import reachable_models
from lattice.lir.nodes import AnyLlmNode, Call, Classify, Graph, Nesting, Node
from lattice.lir.program import Catalogue, Program
from lattice.lir.tuning import Tuning
from lattice.lir.values import Json, digest, path_text

VERSION = 1

Settings: TypeAlias = Callable[[str, AnyLlmNode], Tuning | None]
"""A node's tuning, given its path."""

_NO_BEARING_ON_ANSWERS = {
    *("out", "join", "guards", "timeout", "retry", "input_schema", "options_schema"),
    *("examples", "examples_file", "unlabelled", "unlabelled_file", "confidence_is_read", "tuning"),
}
_CHANGES = {
    "labels": "its labels have",
    "node": "its definition has",
    "examples": "its examples have",
    "unlabelled": "its unlabelled rows have",
    "embedder": "the embedder has",
    "heads": "Lattice's learned tier has",
    "models": "its models have",
}


class Goal(Frozen):
    """What tuning was asked to achieve."""

    max_error: float | None = Field(default=None, gt=0, lt=1)
    max_escalated: float | None = Field(default=None, ge=0, le=1)
    max_usd: float | None = Field(default=None, ge=0)


class DataFile(Frozen):
    """Where the calibration rows came from, so that they can be read again."""

    path: str
    """Relative to the tuned file."""
    limit: int | None = Field(default=None, ge=1)
    mapping: dict[str, str] = Field(default_factory=dict)
    locale: str | None = None
    encoding: str | None = None
    sheet: str | None = None


class Guarantee(Frozen):
    """What calibration showed about the answers that are let through."""

    max_error: float
    confidence: float
    rows: int
    let_through: int
    wrong: int
    workflow: str
    """A hash of the whole graph, since every step bears on the output."""


class TunedNode(Frozen):
    """One node's tuning, with a record of what it was measured on."""

    why: tuple[str, ...] = ()
    settings: Tuning
    basis: dict[str, Json]


class TunedFile(Frozen):
    """The contents of a `<workflow>.tuned.json`."""

    tuned: Literal[1]
    data: DataFile
    goal: Goal = Goal()
    guarantee: Guarantee | None = None
    nodes: dict[str, TunedNode]


def tuned_path(workflow: Path) -> Path:
    return workflow.with_suffix(".tuned.json")


def read_tuned(workflow: Path) -> TunedFile | None:
    """Read a workflow's tuned file, or return None if it has none."""
    path = tuned_path(workflow)
    if not os.path.lexists(path):
        return None
    try:
        document = json.loads(read_text(path, "it").content)
        version = document.get("tuned") if isinstance(document, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise FileError(
                f"this tuning is of version {version}, and this Lattice reads version {VERSION}",
                fix=f"upgrade Lattice, or run `lattice tune {workflow.name} DATA` again",
                where=str(path),
                code="newer_version",
            )
        return TunedFile.model_validate(document)
    except FileError as error:
        if error.code == "newer_version":
            raise
        problem = error.message
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{path_text(first['loc'][:6]) or 'the whole'}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        problem = f"it is not JSON ({error})"
    fix = f"run `lattice tune {workflow.name} DATA` again, or delete the file"
    raise FileError(
        f"this tuning is damaged: {problem}", fix=fix, where=str(path), code="bad_tuning"
    )


def basis_of(node: AnyLlmNode, catalogue: Catalogue) -> dict[str, Json]:
    definition = node.model_dump(mode="json", exclude=_NO_BEARING_ON_ANSWERS)
    labels = definition.pop("labels", None)
    if isinstance(node, Classify):
        del definition["result"]
    unlabelled = node.unlabelled if isinstance(node, Classify) else None
    return {
        "node": digest(definition)[:16],
        "labels": labels and digest(labels)[:16],
        "examples": node.examples and node.examples[:16],
        **({"unlabelled": unlabelled[:16]} if unlabelled else {}),
    } | _setup_of(node, catalogue)


def graph_hash(graph: Graph) -> str:
    return digest(_with_settings(graph, lambda path, node: None).model_dump(mode="json"))[:16]


def _with_settings(graph: Graph, settings: Settings, prefix: str = "") -> Graph:
    """Put each node's tuning into the graph. An unchanged graph is returned as it is."""

    def changed(node: Node) -> Node:
        if isinstance(node, Nesting):
            body = _with_settings(node.body, settings, f"{prefix}{node.id}/")
            return node if body is node.body else node.model_copy(update={"body": body})
        if (
            isinstance(node, AnyLlmNode)
            and (new := settings(prefix + node.id, node)) != node.tuning
        ):
            return node.model_copy(update={"tuning": new})
        return node

    nodes = [changed(node) for node in graph.nodes]
    if all(new is old for new, old in zip(nodes, graph.nodes, strict=True)):
        return graph
    return rebuilt(graph, nodes=tuple(nodes))


def retuned(program: Program, settings: Settings) -> Program:
    graph = _with_settings(program.graph, settings)
    return program if graph is program.graph else rebuilt(program, graph=graph)


def link_tuning(program: Program, workflow: Path | None, compilation: Compilation) -> Program:
    """Apply the tuned files. A caller's tuning of a callee's node overrides the callee's own."""
    files = {str(path): path for path in compilation.sources}
    units = [("", workflow, program.graph)] + [
        (f"{path}/", files.get(at.file), node.body)
        for path, node in program.graph.walk()
        if type(node) is Call and node.body.nodes and (at := node.body.nodes[0].at)
    ]
    chosen: dict[str, Tuning] = {}
    for prefix, file, graph in units:
        if file is not None:
            _take(file, graph, prefix, chosen, compilation)
    return retuned(program, lambda path, _: chosen.get(path)) if chosen else program


def without_stale(program: Program, compilation: Compilation) -> Program:
    """Drop the tuning in a compiled program that was measured with other models than today's."""

    def settings(path: str, node: AnyLlmNode) -> Tuning | None:
        if node.tuning is None or node.tuning.setup == _setup_hash(node, compilation.catalogue):
            return node.tuning
        message = (
            f"the tuning of `{path}` is not used: the embedder, the learned tier or its models"
            " have changed since"
        )
        with compilation.findings.about(path):
            compilation.findings.warning("stale_tuning", message, None, "tune and compile it again")
        return None

    return retuned(program, settings)


def _take(
    workflow: Path, graph: Graph, prefix: str, chosen: dict[str, Tuning], compilation: Compilation
) -> None:
    findings, at = compilation.findings, Location(str(tuned_path(workflow)), 1)
    try:
        if (file := read_tuned(workflow)) is None:
            return
    except FileError as error:  # To run on would silently drop its guarantee.
        findings.error(error.code, error.message, at, error.fix)
        return
    nodes = {path: node for path, node in graph.walk() if isinstance(node, AnyLlmNode)}
    tune = f"lattice tune {workflow} {os.path.normpath(workflow.parent / file.data.path)}"
    tune += f" --max-error {file.goal.max_error:g}" if file.goal.max_error else ""
    fix = by_command(tune, "undo the change, or tune the workflow again")
    is_whole = True
    for path, entry in file.nodes.items():
        if prefix + path in chosen:
            continue
        node = nodes.get(path)
        if node and not (change := _change(entry, node, compilation.catalogue)):
            setup = _setup_hash(node, compilation.catalogue)
            chosen[prefix + path] = entry.settings.model_copy(update={"setup": setup})
            continue
        is_whole = False
        message = f"the tuning of `{path}` is stale, and is not used: "
        message += f"{change} changed since" if node else "there is no longer such an LLM node"
        message += ". The error guarantee no longer holds" if file.guarantee else ""
        with findings.about(prefix + path):
            findings.warning("stale_tuning", message, (node and node.at) or at, fix)
    if is_whole and not prefix:
        _check_guarantee(file, graph, findings, at, fix)


def _check_guarantee(
    file: TunedFile, graph: Graph, findings: Findings, at: Location, fix: str
) -> None:
    if file.guarantee and file.guarantee.workflow != graph_hash(graph):
        message = (
            "the workflow has changed since it was tuned, so its error guarantee may not hold."
            " The tuned nodes have not changed, and keep their settings"
        )
        findings.warning("stale_guarantee", message, at, fix)


def _change(entry: TunedNode, node: AnyLlmNode, catalogue: Catalogue) -> str | None:
    now = basis_of(node, catalogue)
    changed = (text for key, text in _CHANGES.items() if entry.basis.get(key) != now.get(key))
    return next(changed, None)


def _setup_of(node: AnyLlmNode, catalogue: Catalogue) -> dict[str, Json]:
    prices = catalogue.prices
    return {
        "embedder": catalogue.embedder,
        "heads": catalogue.heads_version,
        "models": {name: prices[name].model for name in reachable_models(node) if name in prices},
    }


def _setup_hash(node: AnyLlmNode, catalogue: Catalogue) -> str:
    return digest(_setup_of(node, catalogue))[:16]
