"""The table of traits agrees with the grammar, the lowering, the LIR and the builder."""

from typing import get_args

import pytest

from lattice import Workflow
from lattice.compiler.lowering.graphs import LOWERINGS
from lattice.compiler.parsing.grammar import OPS
from lattice.lir import nodes
from lattice.lir.traits import TRAITS

CLASSES = {each.model_fields["op"].default: each for each in get_args(get_args(nodes.Node)[0])}


def test_every_phase_knows_the_same_ops():
    assert TRAITS.keys() == CLASSES.keys()
    assert OPS.keys() == LOWERINGS.keys() - {None} == TRAITS.keys() - {"AGENT_RUN"}


@pytest.mark.parametrize("op", OPS)
def test_an_ops_traits_fit_its_keys(op):
    traits, fields = TRAITS[op], CLASSES[op].model_fields
    assert traits.retries == ("retry" in OPS[op]) == ("retry" in fields)
    assert (traits.answered_by == "model") == issubclass(CLASSES[op], nodes.LlmNode)
    assert not traits.suspends or "timeout" in fields
    assert set(traits.summary_keys) <= OPS[op].keys() | fields.keys()
    assert hasattr(Workflow, op.removeprefix("LLM_").removesuffix("_CALL").lower())
