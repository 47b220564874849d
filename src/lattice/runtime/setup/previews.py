"""Builds the request that a node would send to its model, without calling one."""

from dataclasses import dataclass

from lattice.contracts.models import ModelRequest
from lattice.interpreter.llm import caveat, preview
from lattice.interpreter.scope import RunFacts, Scope
from lattice.interpreter.step import Step
from lattice.lir.errors import UsageError, suggest
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.evaluator import Unset
from lattice.lir.expressions.functions import EvaluationError
from lattice.lir.nodes import AnyLlmNode, Choose
from lattice.lir.program import Program
from lattice.lir.values import Json


class _SketchedScope(Scope):
    """A scope for a preview, in which only the input is known."""

    def read(self, term: terms.Read) -> Json:
        """Read a value. A body's item is not known yet, so it is unset, not null."""
        if (value := super().read(term)) is None:
            raise Unset("only a run could supply this")
        return value


@dataclass(slots=True)
class _SketchedStep(Step):
    """A step for a preview. What only a run could supply shows as its expression, in brackets."""

    node: AnyLlmNode

    def evaluate(self, expression: Expression, names: dict[str, Json] | None = None) -> Json:
        try:
            if (value := self.scope.evaluate(expression, names)) is not None:
                return value
        except EvaluationError:
            pass
        if isinstance(self.node, Choose) and expression is self.node.options:
            return [{self.node.id_field: f"<each of {expression.text}>"}]
        return f"<{expression.text}>"


def first_request(program: Program, name: str, given: Json) -> tuple[ModelRequest, str | None]:
    """Return a node's first request, with a caveat if a head would answer before the model."""
    asking = {path: node for path, node in program.graph.walk() if isinstance(node, AnyLlmNode)}
    paths = [name] if name in asking else [path for path in asking if asking[path].id == name]
    if len(paths) != 1:
        problem = f"`{name}` does not name one node that asks a model"
        raise UsageError(problem, fix=suggest(name, paths or asking))
    path, facts = paths[0], RunFacts("<$ctx.run_id>", "<$ctx.started_at>")
    scope = _SketchedScope(program.graph, given, facts, None, None)
    for _ in range(path.count("/")):
        scope = _SketchedScope(program.graph, None, facts, scope, 0)
    step = _SketchedStep(path, program, scope, lambda *_: None, asking[path])
    return preview(step.node, step), caveat(step.node, program)
