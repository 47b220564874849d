"""Finds the examples that the rest contradict, which are likely slips of whoever labelled them."""

from collections.abc import Iterator
from dataclasses import dataclass

from lattice.interpreter.llm.training_data import training_set_of
from lattice.lir.nodes import Classify
from lattice.lir.program import Program
from lattice.lir.values import Json, digest
from lattice.service import Service
from lattice.tables import PERSON
from lattice.tuning.learn.new_examples import NewExample
from lattice.tuning.targets import own_llm_nodes


@dataclass(frozen=True)
class LikelySlip:
    """An example whose label differs from the one that the other examples suggest."""

    node: str
    file: str
    input: Json
    text: str
    label: str
    likelier: str

    @property
    def slip_id(self) -> str:
        return digest([self.node, self.input, self.label, self.likelier])[:16]

    def corrected(self) -> NewExample:
        """Return the example with the likelier label, as a person's answer that replaces it."""
        return NewExample(self.node, self.input, self.likelier, PERSON, self.file, True)


def likely_slips(service: Service, program: Program) -> Iterator[LikelySlip]:
    """Yield the likely slips of each node that gives one label, the clearest first. It blocks."""
    from lattice.tuning.teach.text_pool import TextPool

    for path, node in own_llm_nodes(program).items():
        if not isinstance(node, Classify) or node.multiple or not node.examples:
            continue
        if (taught := training_set_of(node, program)) is None:
            continue
        texts = [each.text for each in taught.examples]
        fit = TextPool(service, texts).fit(node.labels, taught.examples, node.otherwise)
        for place, likelier in fit.slips():
            example, file = program.parsed_examples[node.examples][place], node.examples_file or ""
            yield LikelySlip(path, file, example.input, texts[place], example.expected, likelier)
