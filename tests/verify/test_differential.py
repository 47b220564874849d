from dataclasses import replace

import pytest

from benchmarks.differential import compare
from lattice.lir.diagnostics import WorstCase
from lattice.verify import verify


def test_the_verifier_and_the_interpreter_agree():
    tally = compare(how_many=60, runs=12)
    assert tally.unsound == []
    assert tally.not_reproduced == []
    assert tally.counts["proved safe"] >= 8
    assert tally.counts["counterexamples"] >= 30
    assert tally.counts["with an unknown"] <= 4


@pytest.mark.parametrize(
    "spoil",
    [
        lambda report: replace(report, findings=()),
        lambda report: replace(report, worst_case=WorstCase(0, 0)),
    ],
)
def test_the_comparison_catches_a_verifier_that_is_wrong(spoil):
    assert compare(6, runs=12, verifier=lambda *given: spoil(verify(*given))).unsound
