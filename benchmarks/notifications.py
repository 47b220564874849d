"""What notifications cost a real `lattice serve` that starts on many open questions.

    python -m benchmarks.notifications [--questions 100000]

One real question, with a daily reminder, is stored that many times. Its assignee is a group of two,
whose mail goes to a server on loopback. The peer is a second server, with no addresses.
"""

import asyncio
import shutil
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import psutil

from benchmarks.api import serving
from benchmarks.common import parser_for, table
from benchmarks.waiting import IDLE_SECONDS, NOTIFIED, PEOPLE, cpu_seconds, open_questions
from tests.mail.servers import Authority, Smtp


async def measure(folders, smtp):
    async with AsyncExitStack() as stack:
        servers = [(await stack.enter_async_context(serving(each)))[0] for each in folders]
        processes = [psutil.Process(each.process.pid) for each in servers]
        deadline = time.monotonic() + 240
        while len(smtp.sent) < 2 and time.monotonic() < deadline:
            await asyncio.sleep(0.5)
        await asyncio.sleep(3)
        started = [cpu_seconds(each) for each in processes]
        await asyncio.sleep(IDLE_SECONDS)
        idle = (cpu_seconds(each) - was for each, was in zip(processes, started, strict=True))
        return [
            ["CPU time to start, and to send", *(f"{each:.1f} s" for each in started)],
            ["share of a core while idle", *(f"{each / IDLE_SECONDS:.2%}" for each in idle)],
            ["memory", *(f"{each.memory_info().rss / 1e6:.0f} MB" for each in processes)],
            ["mails", "", "; ".join(each.message["Subject"] for each in smtp.sent)],
        ]


async def main():
    parser = parser_for(__doc__)
    parser.add_argument("--questions", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as scratch:
        plain, notified = Path(scratch, "plain"), Path(scratch, "notified")
        plain.mkdir()
        (plain / "lattice.toml").write_text(PEOPLE)
        await open_questions(plain, parser.parse_args().questions)
        shutil.copytree(plain, notified)
        (smtp := Smtp(Authority(Path(scratch)), tls=None, requires_login=False)).start()
        (notified / "lattice.toml").write_text(NOTIFIED % smtp.port)
        try:
            rows = await measure([plain, notified], smtp)
        finally:
            smtp.stop()
    print(table(["", "no addresses", "two people notified"], rows))


if __name__ == "__main__":
    asyncio.run(main())
