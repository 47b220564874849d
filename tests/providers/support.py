import asyncio
import json
from dataclasses import dataclass

import pytest

from lattice import Runtime, Workflow
from tests.providers.servers import Provider
from tests.support import Project

TEXT = "Please refund 40 on order A-1234."
INTENT = {"op": "LLM_CLASSIFY", "labels": ["refund", "other"]}
WRITE = {"op": "LLM_WRITE", "instruction": "Thank the customer.", "max_words": 50}
PROSE = "Thank you for writing. Your refund is on its way, and should arrive by Friday."


def on(*providers):
    return pytest.mark.parametrize("hosted", providers, indirect=True)


every_provider = on("openai", "anthropic", "ollama", "litellm")


def one_node(project, node, name="flow", **top):
    usual = {"input": "$in.text", "out": "$vars.n", "retry": {"attempts": 3, "backoff": "0s"}}
    source = {
        "lattice": 1,
        "name": name,
        "input": {
            "type": "object",
            "required": ["text"],
            "properties": {"text": {"type": "string"}},
        },
        "nodes": {"n": usual | node},
        "output": "$vars.n",
    }
    return Workflow.load(project.write(f"{name}.json", json.dumps(source | top)))


def in_turn(*answers):
    """The last one repeats."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{k} = {toml(v)}" for k, v in value.items() if v is not None) + "}"
    return json.dumps(value)


async def collect(stream):
    return [token async for token in stream]


def text_of(tokens):
    return "".join(token.text for token in tokens)


@dataclass
class Hosted:
    provider: str
    name: str
    server: Provider
    project: Project

    def configure(self, **settings):
        usual = {"model": self.name, "base_url": self.server.url, "api_key_env": "PROVIDER_KEY"}
        self.project.write("lattice.toml", f"[models]\nSMALL_EXEC = {toml(usual | settings)}")

    async def run(self, node, *answers, streamed=False, text=TEXT, **caps):
        """Leaves the run's `tokens`, if it is streamed, and its model's last `reply`."""
        if answers:
            self.server.answer = in_turn(*answers)
        async with Runtime(journal=":memory:") as runtime:
            reading = asyncio.create_task(collect(runtime.tokens())) if streamed else None
            run = await runtime.run(one_node(self.project, node), {"text": text}, **caps)
            self.events = [event async for event in runtime.events(run)]
        self.tokens = await reading if reading else []
        results = [event.data.get("result") or {} for event in self.events]
        self.reply = next((each for each in reversed(results) if "text" in each), None)
        return run

    async def run_each(self, node, texts):
        async with Runtime(journal=":memory:") as runtime:
            workflow = one_node(self.project, node)
            return [await runtime.run(workflow, {"text": text}) for text in texts]


def most_in_a_minute(times, sizes=None):
    sent = list(zip(times, sizes or [1] * len(times), strict=True))
    return max(sum(size for at, size in sent if start <= at <= start + 60) for start in times)


async def costs(project, *options):
    """The command has an event loop of its own."""
    return await asyncio.to_thread(project.lattice, "costs", *options)
