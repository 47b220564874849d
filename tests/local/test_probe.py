"""Labels that turn on judgement, on a real model. It is tiny, so the judgement is an easy one."""

import asyncio
import hashlib
import json
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from lattice import Runtime
from lattice.contracts.heads import ModelView
from lattice.models.local import LocalModel
from tests.local.support import request

pytestmark = pytest.mark.model

THINGS = ["parcel", "invoice", "printer", "refund", "password", "heater", "contract", "van"]
NEW_THINGS = ["ladder", "passport", "kettle"]
FLOW = """
input: {type: object, required: [text], properties: {text: {type: string}}}
nodes:
  label: {op: LLM_CLASSIFY, input: $in.text, out: $vars.label, KEYS}
output: {label: $vars.label, confidence: $ctx.nodes.label.confidence}
"""
MOOD = "instruction: How does the writer feel, labels: [happy, angry], examples: mood.jsonl"


def moods(things):
    """Each thing is praised and blamed, so its topic says nothing."""
    for thing in things:
        yield f"The new {thing} is wonderful, thank you.", "happy"
        yield f"The new {thing} is terrible, damn you.", "angry"


def teach(project, examples, keys=MOOD):
    lines = (json.dumps({"input": text, "expected": label}) for text, label in examples)
    project.write("mood.jsonl", "\n".join(lines))
    return project.workflow(FLOW.replace("KEYS", keys))


class Reader:
    """Stands in for a model whose state holds what `judge` says of a text."""

    name = "reader"

    def __init__(self, judge):
        self.judge, self.texts = judge, []

    async def fingerprint(self):
        return self.name

    async def read(self, prompt, labels, text):
        self.texts.append(text)
        state = np.random.default_rng(list(text.encode())).normal(size=64)
        state[:8] += 4 * self.judge(text)
        return ModelView(state.astype(np.float16), np.zeros(len(labels)))


def with_reader(judge):
    model = LocalModel("absent.gguf", base=Path())
    model.state_reader = Reader(judge)
    return model


def is_even(text):
    return hashlib.sha256(text.encode()).digest()[0] % 2 == 0


def parities(count):
    """No embedding holds the parity of a text's hash."""
    texts = (f"This is about the {THINGS[n % 7]}, number {n}" for n in range(count))
    return [(text, "north" if is_even(text) else "south") for text in texts]


PARITY = "labels: [north, south], examples: mood.jsonl, min_confidence: 0"


async def test_a_probe_is_fitted_once_and_answers_with_no_call(project, model, cache, caplog):
    rows = list(moods(NEW_THINGS))
    flow = teach(project, moods(THINGS[:3]), f"{MOOD}, min_confidence: 0")
    async with Runtime(models=model) as runtime:
        runs = await asyncio.gather(*(runtime.run(flow, {"text": text}) for text, _ in rows))
        assert [run.output["label"] for run in runs] == [label for _, label in rows]
        assert {run.model_calls for run in runs} == {0}
        assert "has read 0 of 8 texts" in caplog.text and "will read each row" in caplog.text
    assert not list(cache.rglob("*.state"))

    caplog.clear()
    async with Runtime(models=model) as runtime:
        assert (await runtime.replay(runs[0])).output == runs[0].output
        assert model._session is None
        alone = await runtime.run(flow, {"text": rows[-1][0]})
        assert model._session is not None
    assert alone.output == pytest.approx(runs[-1].output, abs=0.03)
    assert not caplog.text


async def test_the_state_is_that_of_the_last_token_wherever_it_lies(model):
    async def state(text):
        view = await model.state_reader.read("Classify the text.", ["sad", "surprised"], text)
        assert np.exp(view.label_logs).sum() == pytest.approx(1, abs=0.001)
        return view.state.astype(float)

    first, other = await state("It rained."), await state("What a long and lovely day we had!")
    await model.complete(request("Is this a different prompt, in another slot?"))

    assert np.linalg.norm(await state("It rained.") - first) < np.linalg.norm(other - first) / 4


async def test_topics_never_need_the_model(project, cache):
    template = (files("lattice") / "templates/triage/team.jsonl").read_text("utf-8")
    examples = [(row["input"], row["expected"]) for row in map(json.loads, template.splitlines())]
    labels = ", ".join(sorted({label for _, label in examples}))
    flow, model = (
        teach(project, examples, f"labels: [{labels}], examples: mood.jsonl"),
        with_reader(len),
    )
    async with Runtime(models=model) as runtime:
        await runtime.run(flow, {"text": "Where is my parcel?"})
    assert model.state_reader.texts == []


async def test_few_of_many_examples_are_read_and_none_twice(project, cache):
    model, (*examples, (text, label)) = with_reader(is_even), parities(242)
    async with Runtime(models=model) as runtime:
        run = await runtime.run(teach(project, examples[:-1], PARITY), {"text": text})
        assert run.output["label"] == label and run.output["confidence"] > 0.8
        assert len(model.state_reader.texts) == 200 + 2 + 1

        await runtime.run(teach(project, examples, PARITY), {"text": text})
        assert len(model.state_reader.texts) <= 203 + 2


async def test_a_probe_that_is_no_better_is_dropped(project, cache):
    model = with_reader(lambda _: 0)
    async with Runtime(models=model) as runtime:
        run = await runtime.run(teach(project, parities(100), PARITY), {"text": "new"})
    assert len(model.state_reader.texts) == 102 and "new" not in model.state_reader.texts
    assert run.output["confidence"] < 0.8


async def test_the_embedding_head_answers_if_the_model_is_missing(project, cache, caplog):
    flow = teach(project, moods(THINGS[:3]), f"{MOOD}, min_confidence: 0")
    async with Runtime(models="local:absent.gguf") as runtime:
        runs = [await runtime.run(flow, {"text": text}) for text, _ in moods(NEW_THINGS[:1])]
    assert [run.status for run in runs] == ["completed"] * 2
    assert caplog.text.count("there is no model at") == 1
