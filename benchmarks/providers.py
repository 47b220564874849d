"""Hosted models, streams and costs. Nothing here leaves the machine.

python -m benchmarks.providers storm     a batch against a failing server, beside the bare SDK
python -m benchmarks.providers llama     one workflow on llama-server, which must be on the PATH
python -m benchmarks.providers stream    the price of a token, beside asyncio.Queue
python -m benchmarks.providers costs     time and memory of `lattice costs`
"""

import asyncio
import os
import sys
import tempfile
import time
import tracemalloc
from collections import Counter
from contextlib import chdir
from pathlib import Path

import openai

from lattice import Runtime
from lattice.contracts.effects import Address
from lattice.models.local.files import locate
from lattice.runtime.driving.streaming import BUFFER, TokenHub
from lattice.testing import ScriptedModel
from tests.local.support import TINY
from tests.providers import llama, servers, storm
from tests.providers.support import INTENT, TEXT, Hosted, most_in_a_minute, one_node, toml
from tests.support import Project

ROWS, RPM, WAIT = 1000, 600, 0.2
TOKENS = 50_000


async def in_a_storm(project):
    print("| client | right | typed error | half an answer | calls | busiest minute | over rpm |"
          " reported | upper bound | billed | seconds |")  # fmt: skip
    for line in await asyncio.gather(*(_weather(c, project) for c in (_lattice, _bare_sdk))):
        print(line)


async def _weather(client, project):
    with servers.OpenAI("m") as server:
        server.answer = weather = storm.Weather(server, RPM, WAIT)
        began = time.monotonic()
        texts, *reported = await client(Hosted("openai", "openai:m", server, project))
    right = sum(text == storm.reply_to(n) for n, text in enumerate(texts))
    errors = texts.count(None)
    counts = (right, errors, ROWS - right - errors, len(server.times))
    counts += (most_in_a_minute(server.times), weather.outcomes["over rpm"])
    figures = (*counts, *(f"${usd:.3f}" for usd in (*reported, storm.usd_for(server.billed))))
    cells = (client.__name__[1:], *figures, round(time.monotonic() - began))
    return f"| {' | '.join(map(str, cells))} |"


async def _lattice(hosted):
    runs, _ = await storm.run_batch(hosted, ROWS, RPM)
    assert all(run.status == "completed" or run.error_code == "unavailable" for run in runs)
    async with Runtime() as runtime:
        (total,) = await runtime.costs()
    return [run.output for run in runs], total.cost_usd, total.unreported_cost_usd


async def _bare_sdk(hosted):
    """Ask with the SDK alone: eight streams at once, with its own three attempts."""
    slots, used = asyncio.Semaphore(8), Counter()

    async def ask(client, number):
        messages, text = [{"role": "user", "content": f"ticket {number}"}], ""
        async with slots:
            try:
                async for chunk in await client.chat.completions.create(
                    model="m", messages=messages, stream=True, stream_options=with_usage
                ):
                    text += "".join(each.delta.content or "" for each in chunk.choices)
                    if chunk.usage:
                        used.update(read=chunk.usage.prompt_tokens)
                        used.update(written=chunk.usage.completion_tokens)
            except openai.APIError:
                return None
        return text

    with_usage = {"include_usage": True}
    async with openai.AsyncOpenAI(base_url=hosted.server.url, api_key=servers.KEY) as client:
        texts = await asyncio.gather(*(ask(client, number) for number in range(ROWS)))
    rates = storm.USD_PER_MTOK
    return texts, (used["read"] * rates[0] + used["written"] * rates[1]) / 1e6, 0


async def on_llama_server(project):
    with llama.llama_server(locate(TINY, Path())) as url:
        for name in ("openai:tiny", "litellm:openai/tiny"):
            settings = {"model": name, "base_url": url, "api_key_env": "PROVIDER_KEY"}
            project.write("lattice.toml", f"[models]\nSMALL_EXEC = {toml(settings)}")
            async with Runtime() as runtime:
                run = await runtime.run(project.workflow(llama.WORKFLOW), {"text": TEXT})
            print(name, run.status, run.model_calls, "calls,", run.tokens, "tokens:", run.output)


async def streams(_):
    print("| consumers | Lattice, µs a token | asyncio.Queue |")
    for consumers in (0, 1, 8):
        times = [min([await each(consumers) for _ in range(3)]) for each in (_hub, _queues)]
        print(f"| {consumers} | {times[0]:.1f} | {times[1]:.1f} |")


async def _hub(consumers):
    async def read(stream):
        async for _ in stream:
            pass

    hub, began = TokenHub(), time.process_time()
    readers = [asyncio.create_task(read(hub.subscribe())) for _ in range(consumers)]
    draft = hub.draft("run", Address("step", 0))
    for _ in range(TOKENS):
        await draft.write("word ")
    hub.close()
    await asyncio.gather(*readers)
    return (time.process_time() - began) / TOKENS * 1e6


async def _queues(consumers):
    async def read(queue):
        for _ in range(TOKENS):
            await queue.get()

    queues, began = [asyncio.Queue(BUFFER) for _ in range(consumers)], time.process_time()
    readers = [asyncio.create_task(read(queue)) for queue in queues]
    for _ in range(TOKENS):
        for queue in queues:
            await queue.put("word ")
    await asyncio.gather(*readers)
    return (time.process_time() - began) / TOKENS * 1e6


async def large_journal(project):
    print("| runs | costs, CPU seconds | peak memory, MB | listing the runs, CPU seconds |")
    workflow, done = one_node(project, INTENT), 0
    async with Runtime(models=ScriptedModel({"n": "refund"})) as runtime:
        for size in (400, 4_000):
            rows = "".join(f"ticket {number}\n" for number in range(done, size))
            async for _ in runtime.batch(workflow, project.write("rows.csv", f"text\n{rows}")):
                done += 1
            began = time.process_time()
            assert (await runtime.costs())[0].calls == size
            added_up = time.process_time()
            await runtime.runs(limit=0)
            listed = time.process_time()
            tracemalloc.start()
            await runtime.costs()
            peak = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            print(f"| {size:,} | {added_up - began:.2f} | {peak:.1f} | {listed - added_up:.2f} |")


PARTS = {"storm": in_a_storm, "llama": on_llama_server, "stream": streams, "costs": large_journal}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ |= {"LATTICE_HOME": f"{folder}/.lattice", "PROVIDER_KEY": servers.KEY}
            asyncio.run(PARTS[part](Project(Path(folder))))
