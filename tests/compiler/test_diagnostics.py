"""Each workflow in broken/ stands beside what the compiler says of it.

To write those files afresh: REFRESH=1 pytest tests/compiler/test_diagnostics.py
"""

import os
from pathlib import Path

import pytest

from lattice.lir.diagnostics import CheckError, Report
from tests.compiler.support import linked

BROKEN = Path(__file__).parent / "broken"
NAMES = sorted(path.name for path in BROKEN.iterdir() if path.suffix in (".yaml", ".json"))


@pytest.mark.parametrize("name", NAMES)
def test_a_broken_workflow_gets_its_diagnostics(name, monkeypatch):
    monkeypatch.chdir(BROKEN)
    try:
        report = Report(linked(name).findings)
    except CheckError as error:
        report = error.report
    expected = Path(name).with_suffix(".txt")
    if os.environ.get("REFRESH"):
        expected.write_text(f"{report}\n", encoding="utf-8")
    assert report.findings
    assert f"{report}\n" == expected.read_text(encoding="utf-8")
