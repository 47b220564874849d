import json
import subprocess
import sys
import tomllib

import pytest

LABELS = """
nodes:
  secret_step: {op: PACK, value: $in.text, out: $vars.text}
  kind:
    op: LLM_CLASSIFY
    after: [secret_step]
    input: %s
    labels: {refund: wants money back, other: anything else}
    %s
output: done
"""


@pytest.mark.parametrize("template", ["triage", "invoices"])
def test_init_writes_the_chosen_model_and_says_whether_it_was_measured(project, template):
    def init(folder, model):
        result = project.lattice("init", folder, "--template", template, "--model", model)
        settings = tomllib.loads((project.folder / folder / "lattice.toml").read_text("utf-8"))
        return settings["models"]["SMALL_EXEC"], " ".join(result.out.split())

    name, said = init("a", "Qwen3-4B")
    assert name == "local:unsloth/Qwen3-4B-Instruct-2507-GGUF:Q4_K_M"
    assert "has not been measured" in said
    assert "were measured" in init("b", "smollm2-1.7b")[1]
    project.write("my 'own' é.gguf", "")
    assert init("c", "local:my 'own' é.gguf")[0] == f"local:{project.folder}/my 'own' é.gguf"

    refused = project.lattice("init", "d", "--model", "qwen")
    assert refused.status == 2 and "qwen3-4b" in refused.err
    assert not (project.folder / "d").exists()


def test_init_writes_a_project_that_checks_and_overwrites_nothing(project):
    assert project.lattice("init", "desk").status == 0
    assert project.lattice("check", "desk/workflow.yaml").status == 0
    project.write("desk/workflow.yaml", "mine")
    assert project.lattice("init", "desk").status == 2
    assert project.read_lines("desk/workflow.yaml") == ["mine"]
    assert not (project.folder / ".lattice").exists()


def test_check_reports_every_error_and_run_refuses(project):
    project.workflow(LABELS % ("$vars.txet", "repiars: 1"))
    said = project.lattice("check", "flow.yaml", "--json")
    assert said.status == 1
    assert [line["severity"] for line in said.lines] == ["error", "error"]
    assert all({"code", "node", "message"} <= line.keys() for line in said.lines)
    refused = project.lattice("run", "flow.yaml", "--json")
    assert (refused.status, refused.out, "^^^" in refused.err) == (1, "", True)


def test_an_escalation_that_reaches_the_same_model_draws_a_warning(project):
    project.workflow(LABELS % ("$in.text", "escalate: [{to: MEDIUM_PLAN, after: [invalid]}]"))
    said = project.lattice("check", "flow.yaml", "--json")
    assert (said.status, "escalation_skipped" in {line["code"] for line in said.lines}) == (0, True)


def test_run_accepts_what_compile_prints(shop):
    printed = shop.lattice("compile", "flow.yaml").out
    assert printed.strip() == json.dumps(json.loads(printed), sort_keys=True, separators=(",", ":"))
    shop.write("flow.lir.json", printed)
    assert shop.lattice("run", "flow.lir.json", "--input", "rows.csv").status == 0


def test_prompt_shows_the_node_and_never_the_workflow(project):
    project.workflow(LABELS % ("$in.text", ""))
    blank = project.lattice("prompt", "flow.yaml", "kind").out
    filled = project.lattice("prompt", "flow.yaml", "kind", "--input", '{"text": "Pay me"}').out
    assert ("<$in.text>" in blank, "Pay me" in filled, "wants money back" in blank) == (True,) * 3
    assert "secret_step" not in blank
    assert "did you mean `kind`" in project.lattice("prompt", "flow.yaml", "knid").err


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[models", "not valid TOML"),
        ("[modles]", "did you mean `models`"),
        ('[models]\nSMALL = "local:x"', "SMALL_EXEC"),
        ('[models]\nSMALL_EXEC = "gpt"', '"PROVIDER:NAME"'),
        ('[models]\nSMALL_EXEC = { model = "openai:x", api_key = "sk-12345" }', "`api_key_env`"),
        ('[tools]\nrefund = { python = "shop:refnud" }', "did you mean `refund`"),
        ('[tools]\nrefund = { python = "shpo:refund" }', "shpo.py"),
        ('[tools]\nrefund = { python = "shop:refund", effect = "twice" }', "'idempotent'"),
    ],
)
def test_a_wrong_setting_says_where_and_how_to_fix_it(shop, toml, message):
    shop.write("lattice.toml", toml)
    said = shop.lattice("check", "flow.yaml")
    assert (said.status, "lattice.toml" in said.err, "sk-12345" in said.err) == (2, True, False)
    assert message in said.err


def test_help_loads_no_heavy_library():
    code = "import sys, lattice.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "openai", "z3", "numpy", "openpyxl", "asyncio"} & set(loaded)


def test_text_given_as_the_input_is_told_how_to_be_json(project):
    project.workflow("nodes: {a: {op: LLM_WRITE, max_words: 5}}\noutput: null")
    said = project.lattice("prompt", "flow.yaml", "a", "--input", "Refund me. " * 40)
    assert said.status == 2
    assert "give a JSON object" in said.err


def test_a_prompt_shows_a_bodys_item_as_a_blank(project):
    write = "{op: LLM_WRITE, input: 'About {{ $tmp.item }}', max_words: 5}"
    body = f"{{nodes: {{w: {write}}}, output: 1}}"
    project.workflow(f"nodes: {{each: {{op: MAP, over: [a], body: {body}}}}}\noutput: 1")
    assert "<About {{ $tmp.item }}>" in project.lattice("prompt", "flow.yaml", "w").out
