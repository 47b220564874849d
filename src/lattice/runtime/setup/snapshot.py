"""A copy of what a check reads from the configuration, so that another process can make it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from lattice import compiler
from lattice.lir.diagnostics import Report
from lattice.lir.nodes import ModelClass
from lattice.lir.program import Catalogue, Signature
from lattice.runtime.setup.bindings import MODEL_CLASSES, Bindings
from lattice.runtime.setup.checking import advise_restart, link_and_prove


class UnlistedTool(Exception):
    """The workflow names a tool of an MCP server that had not been started at the snapshot."""


@dataclass(frozen=True)
class Snapshot:
    """The signatures, prices and policies of one configuration, as data that can be pickled."""

    catalogue: Catalogue
    folder: Path | None
    set_models: frozenset[ModelClass]
    unloaded: list[str]

    @classmethod
    def of(cls, bindings: Bindings) -> "Snapshot":
        catalogue = bindings.catalogue(bindings.tools)
        tools = _ListedTools(dict(catalogue.tools), bindings.tools.unlisted)
        set_models = frozenset(filter(bindings.is_set, MODEL_CLASSES))
        return cls(
            replace(catalogue, tools=tools), bindings.folder, set_models, bindings.unloaded()
        )

    def check(self, workflow: "compiler.Workflow") -> Report:
        """Link and prove a workflow that was read from text. Raises `UnlistedTool`."""
        _, report = link_and_prove(
            workflow, self.catalogue, self.folder, self.set_models.__contains__, {}
        )
        return advise_restart(report, self.unloaded)


class _ListedTools(Mapping[str, Signature]):
    def __init__(self, signatures: dict[str, Signature], unlisted: frozenset[str]) -> None:
        self._signatures, self._unlisted = signatures, unlisted

    def __getitem__(self, name: str) -> Signature:
        server, dot, _ = name.partition(".")
        if name not in self._signatures and dot and server in self._unlisted:
            raise UnlistedTool(name)
        return self._signatures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._signatures)

    def __len__(self) -> int:
        return len(self._signatures)
