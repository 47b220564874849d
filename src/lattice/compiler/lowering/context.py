"""`NodeContext`, which each op's lowering function is given."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from lattice.compiler.parsing.syntax import Fields, NodeAst
from lattice.compiler.parsing.tree import Tree
from lattice.compiler.typechecking import types
from lattice.compiler.typechecking.checker import Checker
from lattice.compiler.typechecking.operators import require
from lattice.compiler.typechecking.reads import unknown
from lattice.compiler.typechecking.scopes import Facts, Site
from lattice.compiler.typechecking.values import TypedExpression, lower_value
from lattice.lir.diagnostics import Location
from lattice.lir.expressions import Expression
from lattice.lir.schema import Schema
from lattice.lir.values import Json

Lowered: TypeAlias = dict[str, Any]
"""The fields of an LIR node. The node itself is made only once the workflow has no errors."""

_REQUIRED = object()


@dataclass(frozen=True)
class NodeContext:
    """A node that is being lowered, with helpers that read its fields and report mistakes."""

    node: NodeAst
    site: Site
    ways_in: list[Facts]
    """What is known on each of the ways that can bring a run here."""

    @property
    def fields(self) -> Fields:
        return self.node.fields

    def error(self, code: str, message: str, at: Location | None = None, fix: str = "") -> None:
        self.site.findings.error(code, message, at or self.fields.at, fix)

    def at(self, name: str) -> Location:
        tree = self.fields.given.get(name)
        return self.fields.at if tree is None else tree.at if tree.is_scalar else tree.head

    def value(self, name: str, *kinds: str, default: Json = _REQUIRED) -> TypedExpression:
        """Lower a field's value, which must be of one of `kinds` if any are given."""
        tree = self.fields.given.get(name)
        if tree is None and default is not _REQUIRED and name not in self.fields:
            tree = Tree(default, self.fields.at)
        if tree is not None:
            value = lower_value(tree, Checker(self.site))
            if not kinds or require(self.site, value.typed, f"`{name}`", *kinds):
                return value
        nothing = unknown(self.fields.at)
        return TypedExpression(Expression(text="", term=nothing.term), nothing)

    def schema(self, name: str) -> Schema:
        tree = self.fields.given.get(name)
        return (tree and self.site.scope.unit.schemas.read(tree)) or types.ANY

    def file(self, name: str) -> Path | None:
        """Resolve a path against the workflow's folder. It may not lead out of the project."""
        unit, written = self.site.scope.unit, self.fields.data(name)
        if written is None:
            return None
        path: Path = (unit.source.path.parent if unit.source.path else Path()) / written
        try:
            if unit.root and not path.resolve().is_relative_to(unit.root):
                message = f"`{written}` is outside the project's folder"
                fix = "move it into the project: the folder of lattice.toml, or of the workflow"
                self.error("outside_project", message, self.at(name), fix)
                return None
            parts = path.resolve().relative_to(unit.root).parts if unit.root else ()
            if any(part.startswith(".") for part in parts):
                message = f"`{written}` is hidden, and hidden files often hold secrets"
                fix = "move it to where no part of its path begins with a dot"
                self.error("outside_project", message, self.at(name), fix)
                return None
            if path.is_file():
                return path
        except (OSError, ValueError, RuntimeError):
            pass
        fix = "paths are relative to the workflow's file"
        fix += "; an examples file may start empty" if name == "examples" else ""
        message = f"there is no file `{written}`"
        self.site.findings.error(
            "missing_file", message, self.at(name), fix, key=name, file=written
        )
        return None

    def effect_fields(self) -> Lowered:
        lowered = self.fields.seconds("timeout")
        if lowered.get("timeout") == 0:
            self.error("bad_value", "`timeout` must be more than zero", self.at("timeout"))
        if retry := self.fields.form("retry"):
            lowered["retry"] = retry.plain("attempts") | retry.seconds("backoff")
        return lowered
