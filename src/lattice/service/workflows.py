"""Checking workflows against the configuration, and looking up their programs."""

from lattice import compiler
from lattice.contracts.models import ModelRequest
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


def first_prompt(program: Program, node: str, given: Json) -> tuple[ModelRequest, str | None]:
    """Return what a node would send to its model, and a caveat if a head answers first."""
    from lattice.runtime.setup.previews import first_request

    return first_request(program, node, given)
