"""All that is outside a generated workflow: its tools, its model and its people.

The world keeps its own diary, in a file that a killed process cannot take with it.
"""

import asyncio
import json
import os
import random
import re
import zlib
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from lattice import NothingDone, Runtime, ToolContext, tool
from lattice.contracts.tools import BadArguments
from lattice.testing import ScriptedModel

_MOST_NODES = 99


def number_for(*facts):
    return 1 + zlib.crc32(json.dumps(facts).encode()) % 9973


class World:
    def __init__(self, diary: Path) -> None:
        self._path = diary
        self.diary = []
        self.process = os.getpid()
        """The one that has the journal. What a probe's copy returns is not a finished call."""
        self.busy = []
        """The tags of the calls under way."""
        self.random = random.Random(0)
        self.at_risk = lambda moment: None
        """Called wherever the process might die."""
        self.on_call = lambda tag: None

    def runtime(self, journal):
        model = ScriptedModel({f"n{n}": self._reply for n in range(_MOST_NODES)}, name="world")
        effects = {"look": "read", "put": "idempotent", "pay": "once"}
        tools = [tool(self._tool(name), name=name, effect=each) for name, each in effects.items()]
        return Runtime(models=model, tools=tools, journal=journal)

    def forget(self):
        self._path.write_text("")
        self.diary = []

    def recall(self):
        self.diary = [tuple(json.loads(line)) for line in self._path.read_text().splitlines()]

    def note(self, *entry):
        if entry[0] == "returned" and os.getpid() != self.process:
            return
        self.diary.append(entry)
        diary = os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(diary, f"{json.dumps(entry)}\n".encode())
        os.close(diary)

    def entries(self, *start):
        return [entry[len(start) :] for entry in self.diary if entry[: len(start)] == start]

    async def attend(self, runtime):
        """Answer every question and doubt truthfully, and return the runs once they have ended."""
        while True:
            runs = await runtime.runs()
            if doubting := [run for run in runs if run.status == "in_doubt"]:
                await self._resolve(runtime, doubting[0])
            elif requests := await runtime.inbox():
                request = self.random.choice(requests)
                self.note("asked", "human", request.ask)
                await runtime.answer(request, number_for(request.ask))
                self.note("answered", "human", request.ask)
            else:
                return runs

    async def _resolve(self, runtime, run):
        asked = [
            event.data["request"]
            async for event in runtime.events(run)
            if event.step == run.error_step and "request_id" in event.data
        ]
        tag = asked[-1]["context"]["call"]["args"]["tag"]
        self.note("doubted", "pay", tag)
        if done := self.entries("acted", "pay", tag):
            await runtime.resolve(run, done=done[0][0], step=run.error_step)
        else:
            await runtime.resolve(run, retry=True, step=run.error_step)

    def _tool(self, name):
        async def call(tag: str, seen: list[Any], may_fail: bool, context: ToolContext) -> int:
            habit, result = number_for(tag) % 8, number_for(tag, seen)
            self.note("called", name, tag, context.idempotency_key)
            async with self._working(tag):
                is_first = not self.entries("stumbled", name, tag)
                if may_fail and habit in (0, 1, 4):
                    raise BadArguments("never")
                if is_first and habit == 2:
                    self.note("stumbled", name, tag)
                    raise NothingDone("not now")
                self.at_risk("before a tool acts")
                self.note("acted", name, tag, result)
                self.at_risk("after a tool acts")
                await self._dawdle()
                if is_first and habit == 3:
                    self.note("stumbled", name, tag)
                    raise ConnectionError("the line dropped")
            self.note("returned", name, tag)
            return result

        return call

    async def _reply(self, request):
        """One first answer in three needs a repair."""
        prompt = "\n".join(message.content for message in request.messages)
        tag = re.search("<<(.+?)>>", prompt)[1]
        identity = f"{tag} {zlib.crc32(prompt.encode())}"
        self.note("called", "model", identity, tag)
        self.recall()  # An earlier request may have been answered in a probe's copy.
        async with self._working(tag):
            self.at_risk("in a model call")
        self.note("returned", "model", identity)
        first = next(each for each, of in self.entries("called", "model") if of == tag)
        return {"n": 0 if identity == first and number_for(tag) % 3 == 0 else number_for(tag)}

    @asynccontextmanager
    async def _working(self, tag):
        self.busy.append(tag)
        try:
            self.on_call(tag)
            await self._dawdle()
            yield
        finally:
            self.busy.remove(tag)

    async def _dawdle(self):
        for _ in range(self.random.choice((0, 1, 3, 8, 20))):
            await asyncio.sleep(0)
