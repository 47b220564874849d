"""Keeps a value that is put into a memory scope's path to one name of it.

Otherwise the customer `42/x` would read the memory of the customer `42`.
"""

from lattice.interpreter.step import Step
from lattice.lir.expressions import Expression, terms
from lattice.lir.expressions.functions import text_of
from lattice.lir.nodes import ToolCall
from lattice.util.scope_names import as_name

_MEMORY_TOOLS = frozenset({"memory.get", "memory.set", "memory.search"})


def escaped_scope(node: ToolCall, step: Step) -> str | None:
    """Return the path, if the node builds a memory tool's `scope` from text and values."""
    args = node.args.term
    if node.tool in _MEMORY_TOOLS and isinstance(args, terms.Record) and "scope" in args.names:
        scope = args.items[args.names.index("scope")]
        if _is_joined(scope):
            return _escaped(scope, step)
    return None


def _is_joined(term: terms.Term) -> bool:
    return isinstance(term, terms.Template) or (
        isinstance(term, terms.Apply) and term.function == "+"
    )


def _escaped(term: terms.Term, step: Step) -> str:
    if isinstance(term, terms.Const):
        return text_of(term.value)
    if isinstance(term, terms.Template | terms.Apply) and _is_joined(term):
        value = step.evaluate(Expression(text="scope", term=term))
        if isinstance(value, str):  # It may be a sum of numbers.
            return "".join(_escaped(each, step) for each in term.items)
    return as_name(text_of(step.evaluate(Expression(text="scope", term=term))))
