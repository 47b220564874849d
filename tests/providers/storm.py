"""A batch against a provider that fails one call in five. Tests and a benchmark both run it."""

import asyncio
import random
import re
import time
from collections import Counter, deque

from lattice import Runtime
from tests.providers.servers import Answer, Refusal
from tests.providers.support import WRITE, one_node

USD_PER_MTOK = (3, 15)
NODE = WRITE | {"retry": {"attempts": 3, "backoff": "10ms"}}


def reply_to(number):
    return f"Thank you for message {number}. It has been dealt with in full."


class Weather:
    """What the server answers. It refuses what is over `rpm`, and bills 500s and cut streams."""

    def __init__(self, server, rpm, wait):
        self.outcomes = Counter()
        self._server, self._rpm, self._wait = server, rpm, {"Retry-After": str(wait)}
        self._random = random.Random(0)
        self._minute = deque()

    def __call__(self, request):
        self._minute.append(now := time.monotonic())
        while self._minute[0] < now - 60:
            self._minute.popleft()
        outcome = self._random.choices(("ok", "429", "500", "cut", "ends"), (24, 2, 2, 1, 1))[0]
        outcome = "over rpm" if len(self._minute) > self._rpm else outcome
        self.outcomes[outcome] += 1
        if outcome in ("429", "over rpm"):
            return Refusal(429, "Slow down", self._wait)
        text = reply_to(re.search(r"ticket (\d+)", request["messages"][-1]["content"])[1])
        if outcome == "500":
            return Refusal(500, "Oops")
        return Answer(text, fault=None if outcome == "ok" else outcome)


def usd_for(answers):
    return sum(a.fresh * USD_PER_MTOK[0] + a.output * USD_PER_MTOK[1] for a in answers) / 1e6


async def run_batch(hosted, rows, rpm):
    """The runs, and the texts that a consumer of their tokens saw committed."""
    hosted.configure(usd_per_mtok=USD_PER_MTOK, rpm=rpm)
    path = hosted.project.write(
        "rows.csv", "text\n" + "".join(f"ticket {n}\n" for n in range(rows))
    )

    async def read(stream):
        drafts, committed = {}, {}
        async for token in stream:
            key = token.run_id, token.attempt
            drafts[key] = drafts.get(key, "") + token.text
            if token.kind == "committed":
                committed[token.run_id] = drafts[key]
        return committed

    async with Runtime() as runtime:
        reading = asyncio.create_task(read(runtime.tokens()))
        runs = [run async for run in runtime.batch(one_node(hosted.project, NODE), path)]
    return runs, await reading
