"""Many optional fields of a short text are filled value first. The model is tiny."""

import json
from dataclasses import replace

import pytest

from lattice import Runtime
from lattice.lir.schema import QUOTE
from lattice.models.local.server import LlamaServer
from lattice.models.local.slot_filling import EVERYDAY_VALUES, SlotTask
from tests.local.support import request

TEXT = {"type": "string", QUOTE: "text"}
FIELDS = dict.fromkeys(["city", "colour", "dayOfWeek", "guest_name", "room_type"], TEXT)
SCHEMA = {"type": "object", "properties": FIELDS}
FLOW = """
nodes:
  stay:
    op: LLM_EXTRACT
    input: $in.text
    instruction: Copy the details of a hotel booking.
    schema:
      type: object
      properties: FIELDS
    quote: [city, colour, dayOfWeek, guest_name, room_type]
    learned: false
    min_confidence: 0
    out: $vars.stay
output: {stay: $vars.stay, confidence: $ctx.nodes.stay.confidence}
""".replace("FIELDS", json.dumps({name: {"type": ["string", "null"]} for name in FIELDS}))


def asked(text="A suite in Oslo", schema=SCHEMA):
    return replace(request(text, schema), instruction="Copy the details.")


def test_only_a_short_line_with_many_optional_text_fields_is_read_value_first():
    def with_field(**fields):
        return asked(schema=SCHEMA | {"properties": FIELDS | fields})

    assert SlotTask.of(asked())
    others = [
        replace(asked(), instruction=None),
        asked("A suite. " * 30),
        asked("Room = suite"),
        asked("A suite\nin Oslo"),
        asked(schema=SCHEMA | {"required": ["city"]}),
        asked(schema=SCHEMA | {"properties": {"city": TEXT}}),
        with_field(nights={"type": "string", QUOTE: "number"}),
        with_field(code=TEXT | {"pattern": "^A"}),
        with_field(guestName=TEXT),
    ]
    assert not any(map(SlotTask.of, others))


@pytest.mark.model
async def test_values_are_separate_parts_of_the_text_and_a_row_costs_few_tokens(
    project, model, monkeypatch
):
    evaluated, forecast = [], LlamaServer.forecast

    async def counted(server, *arguments):
        found = await forecast(server, *arguments)
        evaluated.extend(each.prompt_tokens - each.cached_tokens for each in found)
        return found

    monkeypatch.setattr(LlamaServer, "forecast", counted)
    flow = project.workflow(FLOW)
    async with Runtime(models=model) as runtime:
        for text in ['A "blue" suite; Zoë, in Oslo.', "?", "東京の部屋"]:
            run = await runtime.run(flow, {"text": text})
            for value in filter(None, run.output["stay"].values()):
                assert value in text
                text = text.replace(value, "", 1)
            assert run.model_calls <= 1 and run.output["confidence"] < 0.8

        await model.aclose()  # The prefix and the model's bias are on disk.
        evaluated.clear()
        run = await runtime.run(flow, {"text": "Oslo on Friday"})
    assert any(run.output["stay"].values())
    assert sum(evaluated) < 4 * len(EVERYDAY_VALUES)
