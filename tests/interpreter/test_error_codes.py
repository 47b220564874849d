"""`$ctx.nodes.ID.code` lets an edge tell one failure from another."""

import pytest

from lattice import Runtime
from lattice.contracts.models import ModelError
from lattice.testing import ScriptedModel

FLOW = """
input: {type: object, required: [text], properties: {text: {type: string, maxLength: 100}}}
nodes:
  kind: {op: LLM_CLASSIFY, input: $in.text, labels: [bill, other], retry: {attempts: 1}}
  later: {op: PACK, value: "later: {{ lower($ctx.nodes.kind.code) }}", out: $vars.said}
  never: {op: PACK, value: "never: {{ $ctx.nodes.kind.code }}", out: $vars.said}
  done: {op: PACK, value: $ctx.nodes.kind.code, out: $vars.said}
edges:
  - {from: kind, to: later, outcome: [failed, unsure], when: $ctx.nodes.kind.code == "unavailable"}
  - {from: kind, to: never, outcome: [failed, unsure], when: $ctx.nodes.kind.code != "unavailable"}
  - {from: kind, to: done}
output: $vars.said
"""


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("bill", None),
        (ModelError("unavailable", "refused to connect"), "later: unavailable"),
        (ModelError("refused", "unavailable to you"), "never: refused"),
    ],
)
async def test_an_edge_follows_the_code_whatever_the_message_says(project, reply, said):
    async with Runtime(models=ScriptedModel({"kind": reply}), journal=":memory:") as runtime:
        run = await runtime.run(project.workflow(FLOW), {"text": "An invoice"})
    assert (run.status, run.output) == ("completed", said)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('code != "unavailable"', 'code == "refused"', "unset"),
        (
            "value: $ctx.nodes.kind.code",
            'value: "{{ lower($ctx.nodes.kind.code) }}"',
            "may_be_null",
        ),
    ],
)
async def test_a_code_that_is_left_out_or_may_be_null_is_found(project, old, new, code):
    async with Runtime(models=ScriptedModel({})) as runtime:
        report = await runtime.check(project.workflow(FLOW.replace(old, new)))
    assert [each.code for each in report.errors] == [code]
