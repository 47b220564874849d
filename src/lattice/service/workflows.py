"""Checking workflows against the configuration, and looking up their programs."""

from collections.abc import Iterable, Iterator

from lattice import compiler
from lattice.contracts.models import ModelRequest
from lattice.contracts.tools import NotSetUp
from lattice.lir.diagnostics import Report
from lattice.lir.program import Program
from lattice.lir.values import Json
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup.bindings import Bindings
from lattice.runtime.setup.checking import Checked, check


class Workflows:
    """Compiles and proves workflows. Nothing here calls a model or a tool."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def bindings(self) -> Bindings:
        """Return the models, tools and agents that names stand for in a workflow with no file."""
        return self._engine.bindings

    def check(self, workflow: "compiler.Workflow") -> Checked:
        """Link and prove a workflow. The result is remembered until the workflow changes."""
        return self._engine.check(workflow)

    def check_draft(
        self, workflow: "compiler.Workflow", bindings: Bindings | None = None
    ) -> Report:
        """Check a workflow that is not about to be run, and remember nothing of it."""
        return check(workflow, bindings or self.bindings, {}).report

    def forget_checks(self) -> None:
        """Link each workflow afresh at its next use, as its examples or tuning have changed."""
        self._engine.forget_checks()

    def program(self, digest: str) -> Program:
        """Return the stored program that has this hash."""
        return self._engine.program(digest)

    def stored_json(self, digest: str) -> Json:
        """Return a stored program unparsed, for a caller that parses it off the event loop."""
        return self._engine.journal.get_program(digest)


def linked_program(checked: Checked) -> Program:
    """Return the program even if it is unsafe. Raise if the workflow did not compile."""
    return (checked.linked or checked.runnable()).program


def table_problems(bindings: Bindings, tools: Iterable[str]) -> Iterator[tuple[str, str, bool]]:
    """Read the files of those of these tools that are tables, and yield what is wrong with them.

    Yield a tool's name, a problem, and whether it is an error. A file that is missing may be on the
    server's machine, so that is only a warning.
    """
    for name in tools:
        if (settings := bindings.config.tools.get(name)) and settings.kind == "table":
            from lattice.tables.lookup.tool import TableTool

            if isinstance(tool := bindings.tools[name], TableTool):
                try:
                    tool.check()
                except NotSetUp as error:
                    yield name, str(error), tool.file.path.exists()


def first_prompt(program: Program, node: str, given: Json) -> tuple[ModelRequest, str | None]:
    """Return what a node would send to its model, and a caveat if a head answers first."""
    from lattice.runtime.setup.previews import first_request

    return first_request(program, node, given)
