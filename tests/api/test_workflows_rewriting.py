"""A block edit changes the text of what it edits, and no other."""

import json
import random
import re
from difflib import ndiff
from pathlib import Path
from textwrap import dedent

import pytest
from pydantic import TypeAdapter
from ruamel.yaml import YAML

from lattice.lir.errors import UsageError
from lattice.server.editing.blocks import Edit
from lattice.server.editing.drafts import edited

ODD = """\
# The head.
---
lattice:   1     # The version.
"name": 'odd'
description: >-   # Folded.
    Two lines
    of prose.
input: {type: object,
        properties: {text: {type: string}},   # Inside braces.
        required: ["text"], }

nodes:
    # Before the first.
    sort:   # After its id.
        op: LLM_CLASSIFY
        labels: [1, 1.10, 'two words']
        instruction: |
            Line one.

            Line # three.
        checks:
        - $out != "1"   # An item.
        # Between items.
        - 'true'
        description:
        out: $vars.sort

    hold: {op: PACK, value: {a: 1, b: , c: [ ]}, after: sort}  # A row.
    each:
        op: MAP
        over: [
            1,  # One.
            2   # Two.
        ]
        body:
            nodes:
                inner:
                    op: PACK
                    value:
                        -   - 1
                            - 2
                        -
                            k: v
            output: null
# Before the edges.
edges:
-   from: sort
    to: each  # The target.
- {from: hold, to: each, when: '$ctx.nodes.sort.outcome == "ok"'}
policies:
- {name: p, at: each/inner, require: "true"}
output: $vars.sort
# The tail."""
DATA = YAML(typ="safe").load(ODD)
SAMPLES = {
    "odd.yaml": ODD,
    "spread.json": json.dumps(DATA, indent=4) + "\n",
    "tight.json": json.dumps(DATA, separators=(",", ":")),
}
TEXTS = [
    *("plain", "$vars.x ?? 1", "{{ $in.a }} b", "a: b", "a, [b]", "1.10", "true", "null", "", " "),
    *("it's", 'say "x"', "back\\slash", "two\nlines", "ends\n", "\n", " lead\nx", "tab\t", "- x"),
    *("é😀", "\u2028\x85\x7f\xa0\ufeff", "*a", "&a", "!a", "<<", "---", "?", "word " * 30 + "end"),
]


def change(text, *edits, name="flow.yaml", following=()):
    edits = TypeAdapter(list[Edit]).validate_python(edits)
    return edited(dedent(text), Path(name), edits, following)


def set_(value, *at):
    return {"do": "set", "at": list(at), "value": value}


def difference(before, *edits, **options):
    after = change(before, *edits, **options).text
    lines = ndiff(dedent(before).splitlines(), after.splitlines())
    return [line for line in lines if line[0] in "+-"]


def any_value(chance, depth=0):
    kind = chance.randrange(4 if depth > 1 else 6)
    if kind < 4:
        return chance.choice(TEXTS if kind < 3 else [0, -3, 2.5, 1e-7, True, False, None])
    items = [any_value(chance, depth + 1) for _ in range(chance.randrange(4))]
    return items if kind == 4 else {chance.choice(TEXTS): each for each in items}


def addresses(value, at=()):
    if isinstance(value, dict | list):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*at, key), value
            yield from addresses(child, (*at, key))


def lines_of(text, at):
    """The lines that an edit there may touch, by ruamel's own account of where things stand."""
    holder, first, last = YAML().load(text), 0, text.count("\n")
    for depth, key in enumerate(at, 1):
        keys = list(holder) if isinstance(holder, dict) else list(range(len(holder)))
        place = holder.lc.key if isinstance(holder, dict) else holder.lc.item
        index = keys.index(key)
        last = place(keys[index + 1])[0] if keys[index + 1 :] else last
        if holder.fa.flow_style() and (depth == len(at) or len(keys) == 1):
            return (place(keys[index - 1])[0] if index else first), last  # A comma may move.
        first = place(key)[0] - isinstance(key, int) if len(keys) > 1 else first
        holder = holder[key]
    return first, last


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("seed", range(3))
def test_random_edits_give_the_data_and_touch_only_their_own_lines(name, seed):
    chance, text = random.Random(seed), SAMPLES[name]
    load = json.loads if name.endswith(".json") else YAML(typ="safe", pure=True).load
    for turn in range(12):
        text = text if turn % 4 else SAMPLES[name]
        expected = load(text)
        at, holder = chance.choice(list(addresses(expected)))
        kind, value, key = chance.randrange(3), any_value(chance), at[-1]
        if kind == 0:
            del holder[key]
            edit = {"do": "remove", "at": list(at)}
        elif kind == 1 and isinstance(holder[key], list):
            holder[key].insert(chance.randint(0, len(holder[key])), value)
            edit = set_(holder[key], *at)
        elif kind == 1 and isinstance(holder[key], dict):
            holder[key][new := f"k{turn}"] = value
            edit = set_(value, *at, new)
        else:
            kind, holder[key] = 2, value
            edit = set_(value, *at)
        after = change(text, edit, name=name).text
        assert load(after) == expected, (text, edit, after)
        if kind == 1:
            comments = re.findall(r"# [A-Z].*", text)
            assert re.findall(r"# [A-Z].*", after) == comments, (text, edit, after)
        if "\\u" not in text and "\u2028" not in text:  # Ruamel counts that as a line break.
            first, last = lines_of(text, at)
            lines = text.split("\n")
            while kind == 0 and first > 0 and lines[first - 1].lstrip().startswith("#"):
                first -= 1  # A removed node takes its heading.
            head, tail = "\n".join(lines[: max(first, 0)]).rstrip(), "\n".join(lines[last + 1 :])
            assert after.startswith(head) and after.endswith(tail), (text, edit, after)
        text = after


@pytest.mark.parametrize("name", SAMPLES)
def test_setting_values_to_what_they_are_changes_nothing(name):
    edits = [set_(value, key) for key, value in DATA.items()]
    assert change(SAMPLES[name], *edits, name=name).text == SAMPLES[name]


@pytest.mark.parametrize(
    ("edit", "lines"),
    [
        (set_("it's", "name"), ["- \"name\": 'odd'", "+ \"name\": 'it''s'"]),
        (set_("Short.", "description"), ["+     Short.", "-     Two lines", "-     of prose."]),
        (
            set_([1, 1.1, "two words", "x"], "nodes", "sort", "labels"),
            [
                "-         labels: [1, 1.10, 'two words']",
                "+         labels: [1, 1.10, 'two words', 'x']",
            ],
        ),
        (
            set_("Line 1.\n\nLine # three.\n", "nodes", "sort", "instruction"),
            ["-             Line one.", "+             Line 1."],
        ),
        (set_(3, "nodes", "sort", "repairs"), ["+         repairs: 3"]),
        (
            {"do": "remove", "at": ["nodes", "hold", "value", "c"]},
            [
                "-     hold: {op: PACK, value: {a: 1, b: , c: [ ]}, after: sort}  # A row.",
                "+     hold: {op: PACK, value: {a: 1, b: }, after: sort}  # A row.",
            ],
        ),
        (set_(5, "budget", "usd"), ["+ budget: {usd: 5}"]),
        (
            {"do": "connect", "source": "sort", "target": "hold", "value": {"when": "f(1, 2)"}},
            ['+ - {from: sort, to: hold, when: "f(1, 2)"}'],
        ),
        (
            {"do": "remove", "at": ["nodes", "sort", "checks", 0]},
            ['-         - $out != "1"   # An item.'],
        ),
    ],
)
def test_an_edit_keeps_the_style_around_it(edit, lines):
    assert sorted(difference(ODD, edit)) == sorted(lines)


def test_a_rename_reaches_all_that_names_the_node_and_keeps_its_comments():
    renamed = change(ODD, {"do": "rename_node", "node": "sort", "to": "kind"}).text
    assert renamed == re.sub(r"(?<!vars\.)sort", "kind", ODD)
    renamed = change(ODD, {"do": "rename_node", "node": "each/inner", "to": "part"}).text
    assert renamed == ODD.replace("inner", "part")


def test_a_removed_node_takes_its_edges_and_its_heading_and_leaves_other_comments():
    draft = change(ODD, {"do": "remove_node", "node": "sort"})
    assert [(edge.source, edge.target) for edge in draft.outline.edges] == [("hold", "each")]
    assert "# Before the first." not in draft.text and "# Before the edges." in draft.text
    assert "    hold: {op: PACK, value: {a: 1, b: , c: [ ]}}  # A row.\n" in draft.text


HEADED = """\
    nodes:  # All of them.
      # About a.
      a: {op: PACK}
      # A section.

      # About b,
      # at length.
      b:
        op: PACK
      # About c.
      c: {op: PACK}
    edges:
      # From a.
      - {from: a, to: c}
      # From b.
      - {from: b, to: c}
    """


@pytest.mark.parametrize(
    ("nodes", "left"),
    [
        ("a", ["All of them.", "A section.", "About b,", "at length.", "About c.", "From b."]),
        ("b", ["All of them.", "About a.", "A section.", "About c.", "From a."]),
        ("cba", ["All of them.", "A section."]),
    ],
)
def test_a_heading_goes_with_its_node_or_edge_wherever_that_stands(nodes, left):
    text = change(HEADED, *({"do": "remove_node", "node": each} for each in nodes)).text
    assert re.findall("# (.*)", text) == left


def test_a_renamed_label_is_renamed_wherever_its_nodes_result_is_compared():
    text = """\
        nodes:
          kind:
            op: LLM_CLASSIFY
            labels: {OLD: Bills., older: Others.}
            checks: $out != "OLD"
            out: $vars.kind
          fix: {op: HUMAN, corrects: kind, out: $vars.fixed}
          route: {op: SWITCH, value: $vars.fixed}
          other: {op: SWITCH, value: $vars.kinds}
        edges:
          - {from: route, to: x, case: [OLD, older]}
          - {from: other, to: x, case: old}
          - from: kind
            when: $vars.kind in ["older", "OLD"] or "OLD" == $vars.kind or $vars.kinds == "old"
        policies:
          - require: $vars.kind == "OLD" and $in.age == "old"
        """
    edit = {"do": "rename_label", "node": "kind", "label": "old", "to": "new"}
    assert change(text.replace("OLD", "old"), edit).text == dedent(text).replace("OLD", "new")


def test_an_output_follows_the_last_block_only_where_asked_and_until_it_differs():
    def adding(path, **more):
        out = f"${'tmp' if '/' in path else 'vars'}.{path[-1]}"
        return {"do": "add_node", "node": path, "value": {"op": "PACK", "out": out, **more}}

    def output(*edits, following=("",)):
        return change("nodes: {}\noutput: {}\n", *edits, following=following).data["output"]

    two = adding("a"), adding("b")
    edge = {"do": "connect", "source": "b", "target": "a"}
    assert output(*two) == "$vars.b"
    assert output(*two, following=()) == {}
    assert output(*two, edge) == "$vars.a"
    assert output(*two, edge | {"value": {"when": "$in.x"}}) == "$vars.a ?? null"
    assert output(*two, set_("$vars.z", "nodes", "b", "out")) == "$vars.z"
    assert output(*two, {"do": "remove_node", "node": "b"}) == "$vars.a"
    assert output(*two, set_("$vars.a", "output"), adding("c")) == "$vars.a"
    each = adding("m", op="MAP", body={"nodes": {}, "output": None})
    grown = change("nodes: {}", each, adding("m/a"), adding("m/b"), following=["m"])
    assert grown.data["nodes"]["m"]["body"]["output"] == "$tmp.b"


def test_a_new_file_grows_in_block_style():
    start = "lattice: 1\nname: new\nnodes: {}  # Steps.\noutput: {}\n"
    body = {"op": "MAP", "over": "$in.xs", "body": {"nodes": {}, "output": None}}
    grown = change(
        start,
        {"do": "add_node", "node": "each", "value": body},
        {"do": "add_node", "node": "each/a", "value": {"op": "PACK", "value": 1}},
        {"do": "add_node", "node": "stop", "value": {"op": "FAIL", "message": "No."}},
        {"do": "connect", "source": "each", "target": "stop"},
    )
    assert grown.text == dedent("""\
        lattice: 1
        name: new
        nodes:  # Steps.
          each:
            op: MAP
            over: $in.xs
            body:
              nodes:
                a:
                  op: PACK
                  value: 1
              output: null
          stop:
            op: FAIL
            message: No.
        edges:
          - {from: each, to: stop}
        output: {}
        """)


ANCHORED = """\
    lattice: 1
    nodes:
      a: &base
        op: PACK
        value: &size 1
      b:
        <<: *base
        max_items: *size
    """


def test_anchors_stay_and_their_users_follow_them():
    assert difference(ANCHORED, set_(2, "nodes", "a", "value")) == [
        "-     value: &size 1",
        "+     value: &size 2",
    ]
    assert difference(ANCHORED, set_(2, "nodes", "b", "value")) == ["+     value: 2"]
    assert change(ANCHORED, set_(2, "nodes", "b", "max_items")).data["nodes"]["a"]["value"] == 1


@pytest.mark.parametrize(
    ("text", "edit", "said"),
    [
        (ANCHORED, {"do": "remove_node", "node": "a"}, "anchor that is in use"),
        (ANCHORED, {"do": "remove", "at": ["nodes", "b", "value"]}, "comes from an anchor"),
        (ODD, {"do": "rename_node", "node": "sort", "to": "hold"}, "already a node"),
        (ODD, {"do": "rename_node", "node": "sort", "to": "two words"}, "cannot be a node's id"),
        (ODD, {"do": "connect", "source": "sort", "target": "each/inner"}, "out of a body"),
        (ODD, {"do": "add_node", "node": "sort/x", "value": {}}, "no MAP or LOOP"),
        (ODD, set_(1, "nodes", "gone", "value"), "no node `gone`"),
        (ODD, set_(1, "edges", 7, "when"), "nothing at"),
        ("lattice: 1\nname: [", set_("x", "name"), "cannot be read as blocks"),
        ("lattice: 1\nname: a\nname: b", set_("x", "name"), "cannot be read as blocks"),
    ],
)
def test_an_edit_that_cannot_be_exact_is_refused(text, edit, said):
    with pytest.raises(UsageError, match=said):
        change(text, edit)


def test_a_label_is_shown_as_it_is_spelt():
    assert change(ODD).data["nodes"]["sort"]["labels"] == [1, "1.10", "two words"]


def test_the_order_that_a_browser_gives_keys_is_not_an_edit():
    text = "lattice: 1\nx: {b: 9007199254740993, 2: y, 1: z}\ny: {p: 1, q: 2}\n"
    from_browser = {"1": "z", "2": "y", "b": 9007199254740993}
    assert change(text, set_(from_browser, "x"), set_({"q": 2, "p": 1}, "y")).text == text
