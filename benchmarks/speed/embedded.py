"""A batch on the embedded model, beside the same requests sent straight to llama.cpp."""

import asyncio
import csv
import http.client
import json
import shutil
import time
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.embedded import TEMPLATE, write_lines
from benchmarks.embedded_batch import cpu_seconds, evaluated, record_requests, run_rows
from benchmarks.speed.measuring import Took
from benchmarks.speed.table import Line, verdict
from lattice import Runtime

MOST = 1.05


def replay(requests) -> tuple[Took, int]:
    """Send the requests again, encoding the bodies before the clock starts."""
    server = requests[0].server
    bodies, replies = [(each.path, json.dumps(each.body)) for each in requests], []
    connection = http.client.HTTPConnection(urlsplit(server.address).netloc)
    began, cpu = time.perf_counter(), cpu_seconds()
    for path, body in bodies:
        connection.request("POST", path, body, {"Authorization": f"Bearer {server.key}"})
        replies.append(connection.getresponse().read())
    took = Took(time.perf_counter() - began, cpu_seconds() - cpu)
    connection.close()
    return took, sum(evaluated(json.loads(reply)) for reply in replies)


async def take_turns(rounds: int, folder: Path) -> tuple[list[Took], list[Took]]:
    """Time both sides in turn. A batch is replayed late, so llama.cpp no longer holds its rows."""
    with (folder / "tickets.csv").open(encoding="utf-8", newline="") as file:
        tickets = [row["text"] for row in csv.DictReader(file)]
    sent, ours, theirs, batches = record_requests(), [], [], []
    async with Runtime(folder / "lattice.toml", journal=folder / "journal.db") as runtime:
        for turn in range(rounds + 2):  # The first loads the model, and the last is not replayed.
            rows = [{"text": f"{turn}{n}. {text}"} for n, text in enumerate(tickets)]
            write_lines(folder / "rows.jsonl", rows)
            sent.clear()
            began, cpu = time.perf_counter(), cpu_seconds()
            await run_rows(runtime, folder, "rows.jsonl")
            ours.append(Took(time.perf_counter() - began, cpu_seconds() - cpu))
            batches.append(list(sent))
            if turn >= 2:
                took, tokens = replay(batches[-2])
                theirs.append(took)
                wanted = sum(each.tokens for each in batches[-2])
                assert abs(tokens - wanted) <= wanted / 50, f"{tokens} tokens replayed of {wanted}"
    return ours[1:-1], theirs


def embedded_batch(rounds: int, folder: Path) -> list[Line]:
    shutil.copytree(TEMPLATE, folder, dirs_exist_ok=True)
    ours, theirs = (
        Took(sum(each.wall for each in side) / rounds, sum(each.cpu for each in side) / rounds)
        for side in asyncio.run(take_turns(rounds, folder))
    )
    ratio = (ours.wall / theirs.wall, ours.cpu / theirs.cpu)
    return [
        Line("`Runtime.batch`", ours, ratio, verdict(f"{MOST:g} or less", ratio[0] <= MOST)),
        Line("straight to llama.cpp", theirs, (1, 1)),
    ]
