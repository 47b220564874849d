"""Files as people save them, and files that are made to hurt."""

import json

import pytest

from lattice.compiler import Workflow
from lattice.lir.diagnostics import CheckError
from lattice.lir.errors import FileError
from tests.compiler.support import codes, linked, outcome_of, program_of, saved

HEAD = "lattice: 1\nname: flow\n"
FLOW = HEAD + 'nodes:\n  a: {op: PACK, value: "Grüße 😀", out: $vars.a}\noutput: $vars.a\n'
DOCUMENT = {
    "output": "$vars.a",
    "nodes": {"a": {"out": "$vars.a", "value": "Grüße 😀", "op": "PACK"}},
    "name": "flow",
    "lattice": 1,
}


@pytest.fixture
def file(tmp_path):
    def write(content, name="flow.yaml"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def refusal(path):
    with pytest.raises(CheckError) as raised:
        Workflow.load(path)
    return raised.value.report.errors[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("windows.yaml", FLOW.replace("\n", "\r\n").encode("utf-8-sig")),
        ("powershell.yaml", FLOW.encode("utf-16")),
        ("marked.yml", f"%YAML 1.2\n---\n# A note.\n{FLOW}...\n"),
        ("point.yaml", FLOW.replace("lattice: 1", "lattice: 1.0")),
        ("trailing.yaml", f"{FLOW}---\n"),
        ("escaped.json", json.dumps(DOCUMENT, separators=(",", ":"))),
        ("tabs.json", json.dumps(DOCUMENT, indent="\t", ensure_ascii=False).encode("utf-8-sig")),
    ],
    ids=lambda each: each if len(each) < 20 else "",
)
def test_any_spelling_gives_the_same_program(file, name, content):
    assert program_of(file(content, name)).hash == program_of(file(FLOW)).hash


def test_json_strings_are_read_as_json_reads_them(file):
    text = "a\u2028  b\x85c\x7f/\ufffe"
    document = json.dumps(DOCUMENT | {"output": {"k" * 2000: text}}, ensure_ascii=False)
    assert outcome_of(program_of(file(document, "flow.json")), {}).value == {"k" * 2000: text}


def test_scalars_follow_yaml_1_2(file):
    path = file(
        HEAD + "nodes: {}\noutput: [yes, no, on, 2025-03-03, 1:30, 00123, 1_0, 1.5, ~, true]"
    )
    expected = ["yes", "no", "on", "2025-03-03", "1:30", "00123", "1_0", 1.5, None, True]
    assert outcome_of(program_of(path), {}).value == expected


def test_labels_and_cases_stay_as_they_are_written(file):
    graph = program_of(
        file(
            HEAD
            + """
nodes:
  kind: {op: LLM_CLASSIFY, labels: [1, 1.10, True, null, no], out: $vars.kind}
  route: {op: SWITCH, value: $vars.kind, after: kind}
  stop: {op: FAIL, message: $5 off}
edges:
  - {from: route, to: stop, case: [1.10, True, null]}
output: $vars.kind
"""
        )
    ).graph
    assert graph.by_id["kind"].result["enum"] == ["1", "1.10", "True", "null", "no"]
    assert graph.edges[1].when.text == '$vars.kind in ["1.10","True","null"]'
    assert graph.by_id["stop"].message.term.value == "$5 off"


def test_anchors_and_merges(file):
    path = file(
        HEAD + "nodes:\n  a: &a {op: PACK, value: 1}\n  b: {<<: *a, out: $vars.b}\noutput: $vars.b"
    )
    assert outcome_of(program_of(path), {}).value == 1


def test_the_text_is_kept_as_it_was_at_load(file):
    workflow = Workflow.load(file(FLOW))
    file("broken")
    assert (program_of(workflow).name, workflow.name) == ("flow", "flow")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
DEEP_BY_ALIAS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bomb.yaml", BOMB),
        ("wide.yaml", f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]"),
        ("aliases.yaml", DEEP_BY_ALIAS),
        ("deep.yaml", "- " * 100_000),
        ("deep.json", "[" * 100_000 + "]" * 100_000),
        ("long.yaml", "#" * 2_000_001),
    ],
    ids=lambda each: each if len(each) < 20 else "",
)
def test_limits(file, name, content):
    assert refusal(file(content, name)).code == "too_large"


@pytest.mark.parametrize(
    "content",
    [
        "a: &a [*a]",
        "a: !!python/name:os.getcwd",
        'a: "\\ud800"',
        'a: "\\UFFFFFFFF"',
        "a: 1e999",
        "a: \x00\x01 and more",
        "[a]: 1",
        "%YAML 3.0\n---\na: 1",
        "a: 1\n---\nb: 2",
    ],
)
def test_what_is_not_plain_data_is_a_syntax_error(file, content):
    assert refusal(file(content)).code == "syntax"


@pytest.mark.parametrize("content", ["", "# nothing", "id,text\n1,hello", "[1]", "a: 1"])
def test_another_kind_of_file(file, content):
    assert codes(file(content)) == ["not_a_workflow"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"```yaml\n{FLOW}```", "code fence"),
        (FLOW.replace("name: ", "name:\xa0"), "no-break space"),
        (FLOW.replace("  a:", "\xa0\xa0a:"), "no-break space"),
    ],
)
def test_what_pasting_leaves_behind(file, content, cause):
    assert cause in refusal(file(content)).message


def test_an_empty_limit_is_an_error_but_an_empty_list_is_not(file):
    assert codes(file(FLOW + "edges:\npolicies:\nbudget:\n  usd:\n")) == ["bad_value"]


def test_unreadable_files(file, tmp_path):
    for path in (tmp_path / "absent.yaml", tmp_path, file("name: Grüße".encode("cp1252"))):
        with pytest.raises(FileError):
            Workflow.load(path)


def test_a_schema_that_expands_without_end(tmp_path):
    schemas = {f"s{n}": {"anyOf": [{"$ref": f"s{n + 1}"}] * 3} for n in range(20)} | {"s20": {}}
    assert set(codes(saved(tmp_path, {}, schemas=schemas))) == {"bad_schema"}


def test_types_that_double_at_every_node(tmp_path):
    nodes = {"n0": {"op": "PACK", "value": 1, "out": "$vars.n0"}}
    for n in range(40):
        value = dict.fromkeys("ab", f"$vars.n{n}")
        nodes[f"n{n + 1}"] = {
            "op": "PACK",
            "value": value,
            "after": f"n{n}",
            "out": f"$vars.n{n + 1}",
        }
    assert len(json.dumps(program_of(saved(tmp_path, nodes)).graph.nodes[-1].result)) < 200_000


def test_callees_nested_too_deeply(tmp_path):
    path = saved(tmp_path, {}, file="0.json")
    for n in range(14):
        call = {"op": "CALL", "workflow": f"{n}.json"}
        path = saved(tmp_path, {"a": call}, file=f"{n + 1}.json")
    assert codes(path) == ["too_large"]


def test_a_flood_of_mistakes_is_cut_short(tmp_path):
    nodes = {f"n{n}": {"op": "PACK", "value": "$vars.none"} for n in range(150)}
    *shown, last = linked(saved(tmp_path, nodes)).findings
    assert (len(shown), last.message) == (100, "50 more findings are not shown")
