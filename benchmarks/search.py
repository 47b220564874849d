"""How long a search of runs takes, and what its index costs, in SQLite and PostgreSQL.

python -m benchmarks.search [RUNS]

Each run has 40 made-up words, as common or rare as those of a language, an address and an order id.
The last column is a scan of the inputs with LIKE in SQLite, for the query's first word.
"""

import random
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from itertools import accumulate
from math import inf
from pathlib import Path
from typing import Any

import psutil

from lattice.contracts.runs import RunFilter, RunRecord
from lattice.journal.sqlite import SqliteJournal
from lattice.runtime.storage.journal_setup import JournalSettings, copy_into, open_journal
from tests.journal.postgres import Postgres, ask

REPEATS = 10
QUERIES: dict[str, dict[str, Any]] = {
    "a word that every run has": {"text": "refund"},
    "the same, among the failed (1 in 1,000)": {"text": "refund", "statuses": ["failed"]},
    "the same, in a workflow with half of the runs": {"text": "refund", "workflow": "w1"},
    "the same, in a workflow with none": {"text": "refund", "workflow": "other"},
    "three words that every run has": {"text": "please refund order"},
    "a word that only the oldest 5% have": {"text": "legacy"},
    "a word that only the oldest half have": {"text": "winter"},
    "an order id": {"text": "INV-0000007"},
    "an address, and a word that every run has": {"text": "user7@example.com refund"},
    "three letters": {"text": "tan"},
    "a word that no run has": {"text": "zzyzx"},
}


def fill(journal: SqliteJournal, runs: int) -> None:
    chance = random.Random(0)
    syllables = [a + b for a in "bdfgklmnprst" for b in ("a", "e", "i", "o", "u", "an", "er")]
    words = ["".join(chance.choices(syllables, k=chance.randint(1, 3))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with journal.transaction():
        for n in range(runs):
            text = " ".join(chance.choices(words, cum_weights=weights, k=40))
            text += " legacy" * (n < runs // 20) + " winter" * (n < runs // 2)
            given = {
                "from": f"user{n}@example.com",
                "text": f"Please refund order INV-{n:07}. {text}",
            }
            run = RunRecord(f"run_{chance.getrandbits(64):016x}", f"w{n % 2}", "", given, n)
            journal.runs.add(run)
            run.status, run.outcome = "completed" if n % 1000 else "failed", {"value": "billing"}
            journal.runs.save(run, [])
            journal.runs.release(run.run_id)


def cpu_seconds() -> float:
    """Return the CPU time of this process and of PostgreSQL's."""
    total = time.process_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def milliseconds(work: Callable[[], object]) -> str:
    """Return the mean CPU time, and the best time on the clock."""
    cpu, taken = cpu_seconds(), timeit.repeat(work, number=1, repeat=REPEATS)
    return f"{1000 * (cpu_seconds() - cpu) / REPEATS:.0f} ({1000 * min(taken):.1f})"


def main(runs: int = 100_000) -> None:
    with tempfile.TemporaryDirectory() as folder, Postgres(shared_buffers="128MB") as server:
        path, url = Path(folder, "journal.db"), server.new_database()
        with closing(SqliteJournal(path)) as journal:
            fill(journal, runs)
        copy_into(JournalSettings(url=url), path)
        size = path.stat().st_size
        with closing(SqliteJournal(path)) as local, closing(open_journal(url)) as shared:
            for each in (local, shared):
                began, cpu = time.perf_counter(), cpu_seconds()
                each.search_index.update(inf)
                taken, cpu = time.perf_counter() - began, cpu_seconds() - cpu
                ask(url, "VACUUM ANALYZE")  # As autovacuum would, within a minute or so.
                idle = milliseconds(each.search_index.has_unread)
                print(f"indexed in {taken:.0f} s ({cpu:.0f} s of CPU); an idle look: {idle} ms")
            print(f"SQLite's index: {(path.stat().st_size - size) / runs:,.0f} bytes a run")
            print("| ms | SQLite | PostgreSQL | a scan |\n|---|--:|--:|--:|")
            scan = "SELECT id FROM runs WHERE input LIKE ? ORDER BY id DESC LIMIT 51"
            for name, query in QUERIES.items():
                asked = [partial(x.runs.search, RunFilter(**query), 50) for x in (local, shared)]
                assert asked[0]() == asked[1]()
                scanned = partial(local.database.query, scan, f"%{query['text'].split()[0]}%")
                print(f"| {name} |", *(f"{milliseconds(x)} |" for x in (*asked, scanned)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
