"""The tool agent's first call beside a plain ReAct prompt's, on the same model and rows.

python -m benchmarks.tool_agent DATA [--rows 30] [--seconds 200]
"""

import argparse
import asyncio
import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.common import (
    RUNS,
    KeptRows,
    Row,
    add_time_limit,
    parser_for,
    read_rows,
    share,
    table,
)
from benchmarks.ladder.tasks import Case
from lattice import Runtime
from lattice.agents import AgentError, ToolAgent
from lattice.contracts.models import Message, ModelReply, ModelRequest
from lattice.contracts.tools import ToolContext, ToolIdentity, ToolResult
from lattice.lir.program import Signature
from lattice.lir.schema import Validator
from lattice.models.local import LocalModel

TASKS = ("bfcl_simple", "bfcl_multiple", "bfcl_irrelevance")
REACT_TOKENS = 160
REACT = (
    Message(
        "system",
        "Answer the question, with one of the tools listed if one suits it. Write a Thought. Then "
        "write an Action (the tool's name) and an Action Input (its arguments, as JSON), or else "
        "a Final Answer.",
    ),
    Message(
        "user",
        "Tools:\nwine_price: Get the price of a wine.\n  name (string, required): The wine.\n"
        "Question: Which grapes go into Rioja?",
    ),
    Message("assistant", "Thought: No tool suits this.\nFinal Answer: Mostly Tempranillo."),
    Message(
        "user",
        "Tools:\ntrack: Find a parcel.\n  code (string, required): Its code.\n"
        "  days (integer): Days of history.\nQuestion: Where is my package 81X?",
    ),
    Message("assistant", 'Thought: I need track.\nAction: track\nAction Input: {"code": "81X"}'),
)


@dataclass
class Recording:
    """A tool that does nothing but note its calls."""

    name: str
    signature: Signature
    calls: list[Row]

    @property
    def identity(self) -> ToolIdentity:
        return ToolIdentity(target=self.name)

    async def call(self, args: Row, context: ToolContext) -> ToolResult:
        self.calls.append({"tool": self.name, "arguments": args})
        return ToolResult("done")


@dataclass
class UpToTheCall:
    """The real model, until the first call. The data has no results to go on from."""

    model: LocalModel
    profile: Any = field(init=False)

    def __post_init__(self) -> None:
        self.profile = self.model.profile

    async def complete(self, request: ModelRequest) -> ModelReply:
        if request.node in ("pick_next", "answer"):
            return ModelReply("null", input_tokens=0, output_tokens=0, confidence=1)
        return await self.model.complete(request)


async def lattice(model: LocalModel, given: Row) -> Row:
    calls: list[Row] = []
    agent = ToolAgent("agent", tools=[each["id"] for each in given["tools"]])
    async with Runtime(models=UpToTheCall(model), journal=":memory:") as runtime:
        for each in given["tools"]:
            declared = {"arguments": each["parameters"], "description": each["description"]}
            tool = Recording(each["id"], Signature(**declared), calls)
            runtime._service._engine._provided.tools[each["id"]] = tool
        try:
            await agent.execute(given["request"], runtime=runtime)
        except AgentError as error:
            return {"call": next(iter(calls), None), "error": error.message}
    return {"call": next(iter(calls), None)}


class _Stop(Exception):
    """Stands in for a stop sequence."""


async def react(model: LocalModel, given: Row) -> Row:
    written = ""

    async def read(piece: str) -> None:
        nonlocal written
        written += piece
        if (
            "Final Answer:" in written
            or "Observation" in written
            or _arguments(written) is not None
        ):
            raise _Stop

    tools = "\n".join(map(_described, given["tools"]))
    messages = (*REACT, Message("user", f"Tools:\n{tools}\nQuestion: {given['request']}"))
    request = ModelRequest("react", messages, REACT_TOKENS, source=given["request"])
    with suppress(_Stop):
        await model.complete(replace(request, on_text=read))
    action = re.search(r"Action:\s*[`\"']?([\w.]+)", written)
    name = action and action[1]
    if name.lower() in ("none", "no") if name else "Final Answer:" in written:
        return {"call": None, "reply": written}
    return {"call": {"tool": name, "arguments": _arguments(written)}, "reply": written}


def _described(tool: Row) -> str:
    lines, required = (
        [f"{tool['id']}: {tool['description']}"],
        tool["parameters"].get("required", ()),
    )
    for name, each in tool["parameters"]["properties"].items():
        notes = [str(each.get("type", "any")), *["required"] * (name in required)]
        notes += [
            f"{key} {json.dumps(each[key])}"
            for key in ("enum", "items", "properties")
            if key in each
        ]
        lines.append(f"  {name} ({', '.join(notes)}): {each.get('description', '')}")
    return "\n".join(lines)


def _arguments(reply: str) -> Any:
    """Return the first JSON object after the action, however it is wrapped."""
    _, _, rest = reply.partition("Action")
    with suppress(ValueError):
        return json.JSONDecoder().raw_decode(rest[rest.index("{") :])[0]
    return None


METHODS = {"lattice": lattice, "react": react}


def is_malformed(call: Row | None, row: Row) -> bool:
    """Say whether a call names no tool on offer, or has arguments that do not fit its schema."""
    if call is None:
        return False
    schemas = {each["id"]: each["parameters"] for each in row["input"]["tools"]}
    if call["tool"] not in schemas or not isinstance(call["arguments"], dict):
        return True
    closed = schemas[call["tool"]] | {"additionalProperties": False}
    return bool(Validator(closed).violations(call["arguments"]))


def is_right(found: Row, row: Row) -> bool:
    call, expected = found["call"], row["expected"]
    if call is None or expected["tool"] is None:
        # An embedded model's agent that declines every tool ends unsure, which is no fault.
        has_failed = not found.get("error", "unsure").startswith("unsure")
        return call is None and expected["tool"] is None and not has_failed
    if call["tool"] != expected["tool"] or is_malformed(call, row):
        return False
    return bool(Case("", "", "", {}, expected["arguments"]).score(call["arguments"])["exact"])


def report(rows: dict[str, list[Row]], done: dict[tuple[str, str], Row], methods: list[str]) -> str:
    lines = []
    for task, every in rows.items():
        both = [row for row in every if all((row["id"], each) in done for each in methods)]
        for method in methods if both else ():
            pairs = [(done[row["id"], method], row) for row in both]
            lines.append(
                [
                    *(task, method, len(both)),
                    share([is_right(*pair) for pair in pairs]),
                    sum(found["call"] is not None for found, _ in pairs),
                    sum(is_malformed(found["call"], row) for found, row in pairs),
                    f"{fmean(found['seconds'] for found, _ in pairs):.1f}",
                ]
            )
    return table(["task", "method", "rows", "right", "calls", "malformed", "s a row"], lines)


async def measure(options: argparse.Namespace) -> str:
    rows = {
        task: list(islice(read_rows(options.data / task / f"{options.split}.jsonl"), options.rows))
        for task in TASKS
    }
    kept = KeptRows(RUNS / f"tool_agent-{options.split}-{Path(options.model).name}.jsonl")
    done = {(each["id"], each["method"]): each for each in kept.rows}
    in_turn = (each[at] for at in range(options.rows) for each in rows.values() if at < len(each))
    methods = options.methods
    due = [(row, name) for row in in_turn for name in methods if (row["id"], name) not in done]
    model = LocalModel(options.model, base=Path(), threads=options.threads)
    deadline = time.monotonic() + options.seconds
    try:
        for row, name in due:
            if time.monotonic() >= deadline:
                break
            await model.prepare()
            began = time.monotonic()
            found = await METHODS[name](model, row["input"])
            found |= {"id": row["id"], "method": name, "seconds": time.monotonic() - began}
            done[row["id"], name] = kept.add(found)
    finally:
        await model.aclose()
    return report(rows, done, methods)


def main() -> None:
    parser = parser_for(__doc__, data=True, model=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--rows", type=int, default=30, help="of each task")
    parser.add_argument("--methods", nargs="+", default=list(METHODS), choices=METHODS)
    add_time_limit(parser)
    parser.add_argument("--threads", type=int)
    print(asyncio.run(measure(parser.parse_args())))


if __name__ == "__main__":
    main()
