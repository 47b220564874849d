"""Programs that `lattice compile` printed, and the two published schemas."""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from lattice.compiler import Workflow, lir_schema, source_schema
from lattice.lir.diagnostics import CheckError
from lattice.lir.program import Catalogue, Policy
from lattice.lir.schema import Validator
from lattice.lir.values import digest
from tests.compiler.support import CATALOGUE, TOOLS, codes, program_of, saved

PUBLISHED = Path(__file__).parents[2] / "schemas"
NODES = {
    "a": {"op": "PACK", "value": "$in.n + 1", "max_items": 3, "out": "$vars.a"},
    "ask": {"op": "HUMAN", "ask": "Pay?", "after": "a", "out": "$vars.ok", "timeout": "2d"},
    "pay": {"op": "TOOL_CALL", "tool": "refund", "args": {"order_id": "A-1", "amount": "$vars.a"}},
}
EDGES = [{"from": "ask", "to": "pay", "when": "$vars.ok.approved"}]
GUARDED = replace(CATALOGUE, policies=(Policy(name="seen", require="approved()", tool="refund"),))


@pytest.fixture
def source(tmp_path):
    return saved(tmp_path, NODES, edges=EDGES)


def compiled(source, catalogue=CATALOGUE, edit=None, rehash=True):
    document = program_of(source, catalogue).to_json()
    if edit:
        stated = document.pop("hash")
        edit(document)
        document["hash"] = digest(document) if rehash else stated
    path = source.with_suffix(".lir.json")
    path.write_text(json.dumps(document, sort_keys=True))
    return path


@pytest.mark.parametrize("catalogue", [CATALOGUE, GUARDED])
def test_a_program_loads_back_as_it_was(source, catalogue):
    again = program_of(compiled(source, catalogue), catalogue)
    assert again.hash == program_of(source, catalogue).hash


def test_a_program_with_model_labelled_examples_loads_back(tmp_path):
    rows = [{"input": "Hi", "expected": "a"}, {"input": "Bye", "expected": "b", "source": "model"}]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    kind = {"op": "LLM_CLASSIFY", "input": "Hi", "labels": ["a", "b"], "examples": "rows.jsonl"}
    (examples,) = program_of(compiled(saved(tmp_path, {"kind": kind}))).parsed_examples.values()
    assert [each.by_model for each in examples] == [False, True]


def test_a_request_may_show_a_variable_that_another_branch_writes_too(tmp_path):
    nodes = NODES | {
        "small": {"op": "PACK", "value": 1, "after": "a", "out": "$vars.a"},
        "pay": NODES["pay"] | {"join": "any", "after": "small"},
    }
    source = saved(tmp_path, nodes, edges=EDGES)
    assert program_of(source, GUARDED).graph.by_id["ask"].permits
    assert program_of(compiled(source, GUARDED), GUARDED).hash == program_of(source, GUARDED).hash


def test_a_request_that_shows_another_call_is_refused(source):
    def edit(document):
        node(document, 1)["permits"][0]["args"]["term"] = {"kind": "const", "value": 1}

    with pytest.raises(CheckError, match="shows a call that `pay` does not make"):
        Workflow.load(compiled(source, GUARDED, edit))


def test_the_configuration_binds_a_program_compiled_without_it(source):
    assert program_of(compiled(source), GUARDED).hash == program_of(source, GUARDED).hash


def test_a_tool_that_has_changed_or_gone(source):
    changed = Catalogue({"refund": TOOLS["refund"].model_copy(update={"effect": "read"})})
    assert codes(compiled(source), changed) == ["signature_changed"]
    assert codes(compiled(source), Catalogue()) == ["unknown_tool"]


def node(document, index=0):
    return document["graph"]["nodes"][index]


def value(document):
    return node(document)["value"]["term"]


def reading(**read):
    return lambda document: node(document)["value"].update(term=read)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d.update(lir=2), "reads LIR 1"),
        (lambda d: d["graph"]["nodes"].reverse(), "later node"),
        (lambda d: d["graph"]["edges"][0].update(source="gone"), "later node"),
        (lambda d: d["graph"]["edges"].clear(), "read before it is written"),
        (lambda d: node(d, 1).update(id="a"), "one id"),
        (lambda d: node(d, 1).update(corrects="pay"), "does not come before"),
        (lambda d: node(d).update(op="EXEC"), "EXEC"),
        (lambda d: node(d).update(max_items=-1), "max_items"),
        (lambda d: node(d).update(result={"type": "text"}), "not a valid schema"),
        (lambda d: node(d).update(result={"$ref": "other.json"}), "nothing is fetched"),
        (lambda d: d["tools"].clear(), "no signature"),
        (lambda d: d.update(examples={"key": ["[1]"]}), "not a pair"),
        (lambda d: value(d).update(function="eval"), "no function `eval`"),
        (lambda d: value(d)["items"].pop(), "of 1 arguments"),
        (reading(kind="bound", up=1), "scope that does not exist"),
        (reading(kind="local", name="$out"), "nothing is named"),
        (reading(kind="context", up=0, name="index"), "outside a body"),
        (reading(kind="record", names=["a"], items=[]), "differ in number"),
    ],
)
def test_an_edited_program_is_refused_even_with_a_fresh_hash(source, edit, message):
    with pytest.raises(CheckError, match=message):
        Workflow.load(compiled(source, edit=edit))


def test_the_hash_is_checked(source):
    with pytest.raises(CheckError, match="does not match its hash"):
        Workflow.load(compiled(source, edit=lambda d: d.update(name="other"), rehash=False))


@pytest.mark.parametrize(("name", "schema"), [("workflow", source_schema), ("lir", lir_schema)])
def test_the_published_schemas_are_fresh(name, schema):
    """To write them afresh: REFRESH=1 pytest tests/compiler"""
    path, text = PUBLISHED / f"{name}.schema.json", json.dumps(schema(), indent=2) + "\n"
    if os.environ.get("REFRESH"):
        path.write_text(text)
    assert path.read_text() == text


def test_the_published_schemas_tell_right_from_wrong(source):
    for schema, path in ((source_schema(), source), (lir_schema(), compiled(source))):
        validator, text = Validator(schema), path.read_text()
        assert not validator.violations(json.loads(text))
        assert validator.violations(json.loads(text.replace("max_items", "max_item")))
