"""The official draft 2020-12 cases, through the validator that every value goes through."""

import json
import os
from pathlib import Path

import pytest

from lattice.lir.schema import SchemaError, Validator

DATA = Path(os.environ.get("LATTICE_DATA", ""))
SUITE = DATA / "json_schema_suite" / "test.jsonl"


def verdict(case, formats):
    try:
        validator = Validator(case["input"]["schema"], formats=formats)
    except SchemaError:
        return "refused"
    return not validator.violations(case["input"]["instance"])


@pytest.fixture(scope="module")
def cases():
    if not SUITE.exists():
        pytest.skip("set LATTICE_DATA to the folder that holds json_schema_suite")
    return [json.loads(line) for line in SUITE.read_bytes().splitlines()]


def test_every_case_is_judged_rightly_or_refused_for_a_remote_reference(cases):
    verdicts = [(case, verdict(case, formats=False)) for case in cases]
    wrong = [
        (case["id"], found)
        for case, found in verdicts
        if found != case["expected"]["valid"]
        and not (found == "refused" and case["meta"]["mentions_remote"])
    ]
    assert wrong == []
    assert sum(found != "refused" for _, found in verdicts) > 1200


def test_enforcing_formats_only_ever_rejects_a_badly_formatted_string(cases):
    changed = [case for case in cases if verdict(case, True) != verdict(case, False)]
    assert changed
    assert all("format" in case["input"]["schema"] for case in changed)
    assert all(isinstance(case["input"]["instance"], str) for case in changed)
