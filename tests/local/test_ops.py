"""The four LLM ops on a real model. It is tiny, so answers must be valid, not right."""

import pytest

from lattice import Runtime

pytestmark = pytest.mark.model

TEXT = "Please refund the $1,234.50 that I paid on 3 March 2025 for order A-4821."
FLOW = """
input: {type: object, required: [text], properties: {text: {type: string}}}
nodes:
  team:
    op: LLM_CLASSIFY
    min_confidence: 0
    learned: false
    input: $in.text
    labels: {billing: payments and refunds, shipping: parcels}
    out: $vars.team
  claim:
    op: LLM_EXTRACT
    min_confidence: 0
    input: $in.text
    schema:
      type: object
      required: [order, amount, paid]
      properties:
        order: {type: [string, "null"], pattern: "^A-[0-9]{4}$"}
        amount: {type: [number, "null"]}
        paid: {type: [string, "null"], format: date}
    quote: [order, amount, paid]
    out: $vars.claim
  tool:
    op: LLM_CHOOSE
    min_confidence: 0
    learned: false
    input: $in.text
    from: [{id: refund, description: Pay money back}, {id: track, description: Find a parcel}]
    out: $vars.tool
  reply:
    op: LLM_WRITE
    input: What is the capital of France?
    instruction: Answer in one short sentence.
    max_words: 60
    out: $vars.reply
output:
  team: $vars.team
  claim: $vars.claim
  tool: $vars.tool.id
  reply: $vars.reply
  confidence: $ctx.nodes.team.confidence
"""


async def test_every_op_gives_a_valid_answer_from_a_gguf_path(project, gguf, cache):
    (project.folder / "tiny.gguf").symlink_to(gguf)
    config = project.write("lattice.toml", '[models]\nSMALL_EXEC = "local:tiny.gguf"')
    async with Runtime(config) as runtime:
        run = await runtime.run(project.workflow(FLOW), {"text": TEXT})
    assert run.status == "completed", run.error
    assert run.output["team"] in ("billing", "shipping")
    assert run.output["tool"] in ("refund", "track")
    assert run.output["claim"]["order"] in ("A-4821", None)
    assert run.output["claim"]["amount"] in (1234.5, 3, 2025, None)
    assert run.output["claim"]["paid"] in ("2025-03-03", None)
    assert 1 <= len(run.output["reply"].split()) <= 60
    assert 0.5 <= run.output["confidence"] <= 1
    assert run.total_cost_usd == 0
