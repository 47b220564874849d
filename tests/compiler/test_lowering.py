import json
from dataclasses import replace

import pytest

from lattice.lir.expressions import terms
from lattice.lir.program import Catalogue, Policy, Signature
from tests.compiler.support import (
    CATALOGUE,
    NUMBER,
    STRING,
    codes,
    linked,
    outcome_of,
    program_of,
    record,
    saved,
)

MAYBE = record(limit=NUMBER, flag={"type": "boolean"}, optional=["limit"])
PAY = {"op": "TOOL_CALL", "tool": "refund", "args": {"order_id": "A-1", "amount": "$in.limit"}}


def pack(value, out=None, **keys):
    return {"op": "PACK", "value": value} | ({"out": out} if out else {}) | keys


def test_the_order_of_keys_and_edges_does_not_change_the_hash(tmp_path):
    nodes = {"c": pack(1), "b": pack(2), "a": pack(3)}
    edges = [{"from": "c", "to": "a"}, {"from": "b", "to": "a", "outcome": ["failed", "ok"]}]
    first = program_of(saved(tmp_path, nodes, edges=edges))
    respelt = {"a": pack(3, after=["c"], join="all"), "b": pack(2), "c": pack(1)}
    second = program_of(saved(tmp_path, respelt, edges=[edges[1] | {"outcome": ["ok", "failed"]}]))
    assert [node.id for node in first.graph.nodes] == ["b", "c", "a"]
    assert first.hash == second.hash
    assert first.hash != program_of(saved(tmp_path, nodes, edges=edges[:1])).hash


def test_a_read_names_the_writers_whose_value_can_show(tmp_path):
    nodes = {
        "a": pack(1, "$vars.x"),
        "b": pack(2, "$vars.x", after="a"),
        "c": pack("three", "$vars.x"),
        "d": pack("$vars.x", "$vars.y", join="any", after=["b", "c"]),
    }
    edges = [{"from": "b", "to": "c", "when": "$in.flag"}]
    program = program_of(saved(tmp_path, nodes, "$vars.y", edges=edges))
    assert program.graph.by_id["d"].value.term.writers == ("c", "b")
    assert [outcome_of(program, {"flag": flag}).value for flag in (True, False)] == ["three", 2]


def test_a_long_chain_holds_one_writer_for_each_read(tmp_path):
    nodes = {f"n{n}": pack("$vars.x + 1", "$vars.x", after=f"n{n - 1}") for n in range(1, 1200)}
    program = program_of(saved(tmp_path, {"n0": pack(0, "$vars.x")} | nodes, "$vars.x"))
    assert program.graph.output.term.writers == ("n1199",)
    assert outcome_of(program, {}).value == 1199


def test_bodies_read_the_scopes_around_them(tmp_path):
    def over(items, name, nodes, output):
        body = {"nodes": nodes, "output": output}
        return {"op": "MAP", "over": items, "as": name, "body": body, "out": "$tmp.all"}

    inner = over([1, 2], "column", {}, "{{ $in.sign }}{{ $vars.base + $tmp.row }}/{{ $ctx.index }}")
    outer = over([10, 20], "row", {"inner": inner}, "$tmp.all") | {"after": "base"}
    program = program_of(
        saved(tmp_path, {"base": pack(5, "$vars.base"), "outer": outer}, "$tmp.all")
    )
    assert outcome_of(program, {"sign": "+"}).value == [["+15/0", "+15/1"], ["+25/0", "+25/1"]]
    assert program.graph.by_id["outer"].max_items == 2


@pytest.mark.parametrize(
    ("given", "taken"), [("a", "one"), ("c", "two"), ("z", "rest"), (None, "rest")]
)
def test_switch(tmp_path, given, taken):
    nodes = {name: pack(name, "$vars.taken") for name in ("one", "two", "rest")}
    nodes["route"] = {"op": "SWITCH", "value": "$in.kind"}
    edges = [
        {"from": "route", "to": "one", "case": "a"},
        {"from": "route", "to": "two", "case": ["b", "c"]},
        {"from": "route", "to": "rest", "default": True},
    ]
    program = program_of(saved(tmp_path, nodes, "$vars.taken", edges=edges))
    assert outcome_of(program, {"kind": given}).value == taken


@pytest.mark.parametrize(
    ("first", "second", "join", "found"),
    [
        ("exists($in.limit)", "$in.flag", "all", []),
        ("exists($in.limit)", "$in.limit != null", "any", []),
        ("exists($in.limit)", "$in.flag", "any", ["may_be_null"]),
    ],
)
def test_edges_narrow_what_every_path_establishes(tmp_path, first, second, join, found):
    nodes = {"a": pack(1), "b": pack(1), "met": pack(1, join=join), "pay": PAY | {"after": "met"}}
    edges = [{"from": "a", "to": "met", "when": first}, {"from": "b", "to": "met", "when": second}]
    assert codes(saved(tmp_path, nodes, input=MAYBE, edges=edges)) == found


def test_checks_narrow_a_result_for_later_nodes(tmp_path):
    nodes = {
        "a": pack("$in", "$vars.a", checks=["exists($out.limit)", "$out.limit > 0"]),
        "b": pack("$vars.a.limit * 2", after="a"),
    }
    assert codes(saved(tmp_path, nodes, input=MAYBE)) == []


def test_an_optional_value_may_fill_an_optional_argument(tmp_path):
    pay = PAY | {"args": {"order_id": "A-1", "amount": 1, "note": "$in.note"}}
    program = program_of(
        saved(tmp_path, {"pay": pay}, input=record(note=STRING, optional=["note"]))
    )
    assert list(program.tools) == ["refund"]


def test_merge_after_exclusive_branches_is_not_null(tmp_path):
    nodes = {
        "start": pack(0),
        "a": pack({"n": 1}, "$vars.a"),
        "b": pack({"n": 2}, "$vars.b"),
        "met": {"op": "MERGE", "values": ["$vars.a", "$vars.b"], "strategy": "first"}
        | {"join": "any", "after": ["a", "b"], "out": "$vars.met"},
    }
    edges = [
        {"from": "start", "to": "a", "when": "$in.flag"},
        {"from": "start", "to": "b", "when": "not $in.flag"},
    ]
    program = program_of(saved(tmp_path, nodes, "$vars.met.n", edges=edges))
    assert program.graph.output_schema == {"type": "integer", "enum": [1, 2]}


def test_results_of_llm_ops_and_people(tmp_path):
    options = [{"id": 1}, {"id": 2}]
    nodes = {
        "tags": {"op": "LLM_CLASSIFY", "labels": {"a": "first", "b": None}, "multiple": True},
        "pick": {"op": "LLM_CHOOSE", "from": options, "allow_none": True, "after": "tags"},
        "text": {"op": "LLM_WRITE", "max_chars": 50, "checks": "len($out) > 5", "timeout": "1m30s"},
        "fix": {"op": "HUMAN", "corrects": "text", "timeout": "2d"},
    }
    edges = [{"from": "text", "to": "fix", "outcome": "unsure"}]
    by_id = program_of(
        saved(tmp_path, nodes, "$ctx.nodes.tags.confidence > 0.5", edges=edges)
    ).graph.by_id
    assert by_id["tags"].result["items"]["enum"] == ["a", "b"]
    assert (by_id["tags"].confidence_is_read, by_id["pick"].confidence_is_read) == (True, False)
    assert not by_id["pick"].validator.violations(None)
    assert by_id["fix"].result == by_id["text"].result == {"type": "string", "maxLength": 50}
    assert by_id["fix"].checks == by_id["text"].checks
    assert (by_id["text"].timeout, by_id["fix"].timeout) == (90, 172_800)


def test_a_loop_keeps_the_bounds_of_what_it_carries(tmp_path):
    write = {"op": "LLM_WRITE", "input": "$tmp.previous", "max_chars": 80, "out": "$tmp.draft"}
    body = {"nodes": {"write": write}, "output": "$tmp.draft"}
    loop = {"op": "LOOP", "start": "", "until": "len($out) > 9", "max_rounds": 2, "body": body}
    node = program_of(saved(tmp_path, {"loop": loop})).graph.nodes[0]
    assert node.carried == node.body.nodes[0].input_schema == {"type": "string", "maxLength": 80}


@pytest.mark.parametrize("ref", ["Line", "#/schemas/Line", "#/$defs/Line"])
def test_refs_are_inlined(tmp_path, ref):
    line = {"properties": {"amount": {"$ref": "#/$defs/Money"}}, "$defs": {"Money": NUMBER}}
    path = saved(tmp_path, {}, schemas={"Line": line}, input={"$ref": ref, "description": "One."})
    expected = {"type": "object", "properties": {"amount": NUMBER}, "description": "One."}
    assert program_of(path).input == expected


def test_a_recursive_schema_stands_alone(tmp_path):
    tree = record(name=STRING, kids={"type": "array", "items": {"$ref": "#/$defs/Tree"}})
    signature = Signature(result={"$ref": "#/$defs/Tree", "$defs": {"Tree": tree}})
    nodes = {"get": {"op": "TOOL_CALL", "tool": "tree", "out": "$vars.tree"}}
    program = program_of(saved(tmp_path, nodes, "$vars.tree.kids"), Catalogue({"tree": signature}))
    deep = {"name": "a", "kids": [{"name": "b", "kids": [{"name": 3, "kids": []}]}]}
    (violation,) = program.graph.nodes[0].validator.violations(deep)
    assert violation.path == ("kids", 0, "kids", 0, "name")
    assert program.graph.output_schema == {"type": "array", "items": {}}


def test_examples_are_pinned_in_the_program(tmp_path):
    node = {"op": "LLM_CLASSIFY", "input": "$in.text", "labels": [1, 2], "examples": "rows.jsonl"}
    path, rows = saved(tmp_path, {"kind": node}, input=record(text=STRING)), tmp_path / "rows.jsonl"
    rows.write_text("")
    empty = program_of(path)
    rows.write_text(json.dumps({"input": "one", "expected": 1}))
    program = program_of(path)
    (example,) = program.parsed_examples[program.graph.nodes[0].examples]
    assert (example.input, example.expected) == ("one", "1")
    assert (empty.examples, empty.graph.nodes[0].examples) == ({}, None)


def test_no_path_leaves_the_project(tmp_path):
    (tmp_path / "flows").mkdir()
    outside = saved(tmp_path, {}, file="outside.json")
    (tmp_path / "flows/link.json").symlink_to(outside)
    for written in ("../outside.json", str(outside), "link.json"):
        path = saved(tmp_path / "flows", {"call": {"op": "CALL", "workflow": written}})
        assert codes(path) == ["outside_project"]
        assert codes(path, root=tmp_path) == []


def test_policies_bind_calls_inside_callees(tmp_path):
    each = {"op": "MAP", "over": [1], "body": {"nodes": {"pay": PAY}, "output": None}}
    saved(tmp_path, {"each": each}, file="inner.json", input=record(limit=NUMBER))
    nodes = {"inner": {"op": "CALL", "workflow": "inner.json", "input": {"limit": 5}}}
    policies = [
        {"name": "capped", "tool": "refund", "require": "$args.amount <= $in.cap"},
        {"name": "placed", "at": "inner/each/pay", "require": "$args.amount < 9"},
    ]
    catalogue = replace(
        CATALOGUE, policies=(Policy(name="positive", require="$args.amount > 0", tool="refund"),)
    )
    program = program_of(saved(tmp_path, nodes, policies=policies), catalogue)
    guards = dict(program.graph.walk())["inner/each/pay"].guards
    assert [guard.policy for guard in guards] == ["positive", "capped", "placed"]
    reads = [term for term in terms.walk(guards[1].require.term) if isinstance(term, terms.Bound)]
    assert [read.up for read in reads] == [2]


def test_a_configured_policy_reads_only_the_arguments(tmp_path):
    catalogue = replace(
        CATALOGUE, policies=(Policy(name="nosy", require="$in.limit > 0", tool="refund"),)
    )
    (finding,) = linked(saved(tmp_path, {"pay": PAY}), catalogue).findings
    assert (finding.code, finding.node) == ("bad_policy", "pay")
