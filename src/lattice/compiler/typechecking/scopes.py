"""The type checker's scopes: what an expression can read, and what is known to hold there."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

from lattice.compiler.parsing.findings import Findings
from lattice.compiler.parsing.syntax import GraphAst
from lattice.compiler.parsing.tree import Tree, WorkflowSource
from lattice.compiler.parsing.written_schemas import Schemas
from lattice.compiler.typechecking.types import Type
from lattice.lir.errors import FileError
from lattice.lir.expressions.terms import Term
from lattice.lir.program import Catalogue, Signature
from lattice.lir.schema import Schema
from lattice.lir.values import Json

MAX_NODES = 20_000
MAX_SCOPES = 12

ReadExamples: TypeAlias = Callable[
    [Path, Schema, Schema | None], Iterator[tuple[int, Json, Json, bool] | FileError]
]
"""Reads rows by the schemas of their input and answer. Unlabelled rows have no answer's."""

Facts: TypeAlias = int
"""A set of statements, one bit each, so that passing it down a long chain costs next to nothing."""

EVERYTHING: Facts = -1


@dataclass
class Compilation:
    """The state that a program's workflows share while it is compiled."""

    catalogue: Catalogue
    read_examples: ReadExamples
    findings: Findings = field(default_factory=Findings)
    tools: dict[str, Signature] = field(default_factory=dict)
    agents: dict[str, Signature] = field(default_factory=dict)
    examples: dict[str, tuple[str, ...]] = field(default_factory=dict)
    unlabelled: dict[str, tuple[str, ...]] = field(default_factory=dict)
    sources: dict[Path, WorkflowSource] = field(default_factory=dict)
    nodes: int = 0
    _bits: dict[Hashable, int] = field(default_factory=dict)

    def fact(self, *statement: Hashable) -> Facts:
        return 1 << self._bits.setdefault(statement, len(self._bits))

    def holds(self, facts: Facts, *statement: Hashable) -> bool:
        return bool(facts >> self._bits.setdefault(statement, len(self._bits)) & 1)


@dataclass
class WrittenPolicy:
    """A policy that has not been lowered yet."""

    name: str
    require: Tree
    tool: Tree | None = None
    at: Tree | None = None
    binds: bool = False


@dataclass
class Unit:
    """A compilation unit: the top workflow, or a callee."""

    compilation: Compilation
    source: WorkflowSource
    root: Path | None
    """The folder that its paths may not leave. Python code is trusted, and has none."""
    schemas: Schemas
    caller: "Site | None"
    rules: list[WrittenPolicy] = field(default_factory=list)


@dataclass(eq=False)
class SymbolTable:
    """The symbol table of one graph, which is filled in as its nodes are lowered."""

    unit: Unit
    graph: GraphAst
    bound: str
    """What it is given: `$in`, or a body's `$tmp.<as>`."""
    bound_type: Type
    outer: "Site | None" = None
    """For a body, its MAP or LOOP."""
    writers: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """Each variable's writers so far, earliest first."""
    types: dict[str, Type] = field(default_factory=dict)
    lowered: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The fields of each LIR node so far."""
    facts_if_ok: dict[str, Facts] = field(default_factory=dict)
    """By node: what is known once it ends ok, which is that and all that its `checks` say."""
    facts_if_matched: dict[str, Facts] = field(default_factory=dict)
    """By SWITCH: what is known once a `case` other than null has matched."""

    @property
    def around(self) -> "Site | None":
        """Return the site of the MAP, LOOP or CALL whose body this is."""
        return self.outer or self.unit.caller

    @property
    def prefix(self) -> str:
        return f"{self.around.scope.prefix}{self.around.node}/" if self.around else ""


@dataclass(frozen=True)
class Site:
    """The position of an expression in a graph, with the facts that are known there."""

    scope: SymbolTable
    node: str | None = None
    """The node, or an edge's source. The graph's output has none."""
    ancestors: Facts = 0
    facts: Facts = 0
    """Which nodes ended ok, and which values are not null, on every path to here."""
    depth: int = 0
    """How many scopes further in the expression will be evaluated: a policy's, in a callee."""

    @property
    def compilation(self) -> Compilation:
        return self.scope.unit.compilation

    @property
    def findings(self) -> Findings:
        return self.compilation.findings

    def knowing(self, facts: Facts) -> "Site":
        return replace(self, facts=self.facts | facts) if facts else self

    def outward(self) -> Iterator[tuple[int, "Site"]]:
        """Yield this site and those of the MAPs and LOOPs around it, each with its `up`."""
        site: Site | None = self
        up = self.depth
        while site:
            yield up, site
            site, up = site.scope.outer, up + 1

    def follows(self, scope: SymbolTable, node: str) -> bool:
        return self.compilation.holds(self.ancestors, "before", scope, node)

    def saw_ok(self, scope: SymbolTable, node: str) -> bool:
        return self.compilation.holds(self.facts, "ok", scope, node)


@dataclass(frozen=True, slots=True)
class Typed:
    """A resolved term, with what is known of its value."""

    term: Term
    type: Type
    key: tuple[Hashable, ...] | None = None
    """Equal for two paths that must give the same value."""
    is_set: bool = True
    """False if reading it may find nothing."""
    present: Facts = 0
    """What follows if it is set and not null."""
    unless_default: Facts = 0
    """Of `a ?? b`: what follows if it is not `b`."""
    if_true: Facts = 0
    if_false: Facts = 0
