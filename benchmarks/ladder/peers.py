"""Lattice's peers: schema-constrained decoding and Instructor, on the same llama.cpp server."""

import json
import time
from collections import Counter
from pathlib import Path
from typing import Any

import httpx2
import instructor
import openai
import pydantic
from instructor.core import InstructorRetryException
from openai.types.chat import ChatCompletion

from benchmarks.common import (
    KeptRows,
)
from benchmarks.ladder.tasks import Case
from benchmarks.metered import model_cpu_seconds
from lattice.interpreter.llm.examples import select_from
from lattice.models.local.server import LlamaServer
from lattice.util.cache import cache_key

MAX_TOKENS = 200
REASKS = 1


class Peers:
    """Instructor's first request is often the constrained one, so each is made once and recorded.

    Decoding is greedy, and each method is charged the recorded tokens and time.
    """

    def __init__(self, server: LlamaServer, record: Path) -> None:
        self._client = openai.AsyncOpenAI(
            base_url=f"{server.address}/v1",
            api_key=server.key,
            max_retries=0,
            http_client=httpx2.AsyncClient(trust_env=False),
        )
        self._kept = KeptRows(record)
        self._calls = {call["key"]: call for call in self._kept.rows}
        self.spent: Counter[str] = Counter()

    async def constrained(self, case: Case) -> Any:
        reply = await self._create(
            messages=messages(case), response_format={"json_schema": {"schema": case.schema}}
        )
        try:
            return json.loads(reply.choices[0].message.content or "")
        except ValueError:
            return None

    async def instructor(self, case: Case) -> Any:
        class Answer(pydantic.BaseModel, extra="allow"):
            @classmethod
            def model_json_schema(cls, *_: Any, **__: Any) -> dict[str, Any]:
                return case.schema

            @pydantic.model_validator(mode="after")
            def meets_the_rules(self) -> "Answer":
                if faults := case.faults(self.model_extra):
                    raise ValueError("; ".join(faults))
                return self

        create = instructor.patch(create=self._create, mode=instructor.Mode.JSON_SCHEMA)
        try:
            answer = await create(
                response_model=Answer,
                messages=messages(case),
                max_retries=REASKS,
                strict=not case.quoted,  # Strict mode would demand the slots that examples omit.
            )
        except InstructorRetryException as error:
            if isinstance(error.__cause__, openai.APIError):
                raise
            return None
        return answer.model_extra

    async def _create(self, *, messages: Any, response_format: Any, **_: Any) -> ChatCompletion:
        schema = response_format["json_schema"]["schema"]
        key = cache_key(json.dumps([messages, schema], sort_keys=True))
        if key not in self._calls:
            started, cpu = time.perf_counter(), model_cpu_seconds()
            reply = await self._client.chat.completions.create(
                model="local",
                messages=messages,
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "schema": schema},
                },
                temperature=0,
                max_tokens=MAX_TOKENS,
                extra_body={"id_slot": 0},
            )
            spent = {
                "calls": 1,
                "input_tokens": reply.usage.prompt_tokens,
                "output_tokens": reply.usage.completion_tokens,
                "seconds": time.perf_counter() - started,
                "cpu_seconds": model_cpu_seconds() - cpu,
            }
            call = {"key": key, "reply": reply.model_dump(), "spent": spent}
            self._calls[key] = self._kept.add(call)
        self.spent.update(self._calls[key]["spent"])
        return ChatCompletion.model_validate(self._calls[key]["reply"])


def messages(case: Case) -> list[dict[str, str]]:
    """Write the task with its fields in words, since a small model echoes a raw schema."""
    if case.tools:
        listed = [f"- {tool['id']}: {tool['description']}" for tool in case.tools]
        lines = ["Tools:", *listed, 'Reply with one line of JSON: {"tool": "<its name>"}']
    else:
        required = case.schema.get("required", ())
        listed = [
            _field(name, schema, name in required)
            for name, schema in case.schema["properties"].items()
        ]
        copy = "Copy each value exactly from the text. " if case.quoted else ""
        rule = f"Reply with one line of JSON. {copy}Leave out optional fields that are not given."
        lines = ["Fields:", *listed, rule]
    turns = [{"role": "system", "content": "\n".join([case.instruction, *lines])}]
    # The very examples that Lattice would show for this text.
    for example in select_from(case.examples, case.instruction, case.text):
        given = {name: value for name, value in example.expected.items() if value is not None}
        turns.append({"role": "user", "content": example.input})
        turns.append({"role": "assistant", "content": json.dumps(given, ensure_ascii=False)})
    return [*turns, {"role": "user", "content": case.text}]


def _field(name: str, schema: dict[str, Any], required: bool) -> str:
    kind = schema.get("type", "any")
    notes = [kind if isinstance(kind, str) else kind[0], *([] if required else ["optional"])]
    if "enum" in schema:
        notes.append("one of " + ", ".join(map(str, schema["enum"])))
    return f"- {name} ({', '.join(notes)}): {schema.get('description', '')}".removesuffix(": ")
