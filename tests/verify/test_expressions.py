"""The verifier never rules out what the evaluator really does, whatever the operands' types."""

import json
from random import Random

import pytest

from benchmarks import hostile
from lattice.verify import verdicts
from tests.verify.conftest import CATALOGUE, fields

VALUES = [
    *(None, True, False, 0, 1, -1, 2, -7, 0.1, 2.5, -2.5, "", "a", " A b ", "1.5", "a,b"),
    *([], [1, 2.5, -3], ["a", "b"], [True, 0], [[1], []], [{"a": 1}, {"a": None}]),
    *({}, {"a": 1}, {"a": {"b": [2]}, "b": None}, {"a": {"c": "abc"}}),
]
FORMS = [
    *(f"$in.a {op} $in.b" for op in ("+", "-", "*", "/", "%", "==", "<", ">=", "in", "and", "or")),
    *(f"{name}($in.a)" for name in ("len", "sum", "abs", "min", "max", "round", "any", "all")),
    *(f"{name}($in.a)" for name in ("lower", "trim", "join", "split", "number", "string")),
    *(f"{name}($in.a, $in.b)" for name in ("min", "round", "contains", "matches", "join", "split")),
    *("$in.a[$in.b]", "$in.a[$in.b] ?? 9", "$in.a.a.b ?? $in.b", "exists($in.a.a)", "-$in.a"),
    *("$in.a[*].a", "[x + $in.b for x in $in.a if x != 1]", "[[y for y in x] for x in $in.a]"),
    *("$in.a.a if $in.b else $in.a", "($in.a[0] if $in.b == 1 else $in.a + 1) ?? $in.b"),
    "[len([y for y in $in.a if y == x]) for x in $in.a]",
]
NODES = [
    *({"op": "PACK", "value": f"{{{{ {form} }}}}"} for form in FORMS),
    *({"op": "PACK", "value": "$in.a", limit: 1} for limit in ("max_items", "max_chars")),
    {"op": "PACK", "value": "$in.a", "max_tokens": 2},
    {"op": "PACK", "value": "$in.a", "pick": ["a.b"]},
    {"op": "PACK", "value": "{{ $in.a }}/{{ $in.b }}"},
    *(
        {"op": "MERGE", "values": ["$in.a", "$in.b"], "strategy": strategy}
        for strategy in ("deep", "shallow", "concat", "first")
    ),
]
PAIRS = 3


def workflow(node, given, rule):
    fixed = " and ".join(f"$in.{name} == $vars.given.{name}" for name in given)
    parts = {
        "input": fields(a={}, b={}),
        "nodes": {
            "given": {"op": "PACK", "value": {"$literal": given}, "out": "$vars.given"},
            "x": node | {"out": "$vars.x"},
            "wanted": {"op": "PACK", "value": {"$literal": rule}, "out": "$vars.wanted"},
            "end": {"op": "PACK", "value": 1, "after": ["x", "wanted"]},
        },
        "edges": [{"from": "given", "to": "x", "when": fixed}],
        "policies": [{"name": "p", "at": "end", "require": "[$vars.x] != $vars.wanted"}],
    }
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in parts.items())


@pytest.mark.parametrize("node", NODES, ids=lambda node: json.dumps(node)[8:])
def test_a_result_that_the_evaluator_gives_is_never_proved_impossible(check, node, monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_SEARCHES", 0)  # Only the proof is on trial here.
    random, pairs = Random(json.dumps(node)), [{"a": a, "b": b} for a in VALUES for b in VALUES]
    parts = {"input": fields(a={}, b={}), "nodes": {"x": node}}
    alone = check("".join(f"{key}: {json.dumps(value)}\n" for key, value in parts.items())).program
    tried = 0
    for given in random.sample(pairs, len(pairs)):
        script = hostile.Script({"input": given, "answers": {}})
        end = hostile.run(alone, CATALOGUE, script, random).endings["x"]
        if end["ending"] == "ok":
            problems = check(workflow(node, given, [end.get("value")])).problems
            assert problems == [("policy", "end")], given
            if (tried := tried + 1) == PAIRS:
                break
    assert tried
