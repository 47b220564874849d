"""Finds the labelled rows that are also among a node's examples.

A head is right and sure about its own examples, which says nothing of how other rows will fare.
"""

from collections.abc import Mapping

from lattice.lir.nodes import AnyLlmNode
from lattice.lir.program import Program
from lattice.tuning.fields import key_of
from lattice.tuning.trials import Trial


class TaughtInputs:
    """The inputs of these nodes' examples, whatever their case, spacing and order of fields."""

    def __init__(self, program: Program, nodes: Mapping[str, AnyLlmNode]) -> None:
        self._by_node = {
            path: {key_of(each.input).casefold() for each in program.parsed_examples[node.examples]}
            for path, node in nodes.items()
            if node.examples
        }

    def __contains__(self, trial: Trial) -> bool:
        return any(
            key_of(step.input).casefold() in taught
            for path, taught in self._by_node.items()
            for step in trial.steps_of(path)
        )
