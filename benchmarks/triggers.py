"""A folder trigger on a real server: the delay to a run, a flood, a restart, and idling."""

import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

import psutil

from benchmarks.common import parser_for, table
from tests.api.serving import Server, eventually
from tests.support import Project
from tests.triggers.office import ENV, furnish

TRIGGERS = """
inbox = { workflow = "echo.yaml", folder = "inbox" }
orders = { workflow = "echo.yaml", webhook = "ORDERS_SECRET" }
daily = { workflow = "echo.yaml", cron = "@daily", input = { text = "report" } }
"""
FILE_BYTES = 10_000


def ask(project: Project, sql: str) -> float:
    with closing(sqlite3.connect(project.folder / ".lattice/journal.db")) as journal:
        return journal.execute(sql).fetchone()[0]


def completed(project: Project) -> float:
    time.sleep(0.2)
    return ask(project, "SELECT count(*) FROM runs WHERE status = 'completed'")


def cpu_seconds(server: Server) -> float:
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def idle_share(server: Server, seconds: float) -> str:
    time.sleep(5)
    before = cpu_seconds(server)
    time.sleep(seconds)
    return f"{(cpu_seconds(server) - before) / seconds:.2%}"


def delay(project: Project, name: str, text: str) -> float:
    """Write a file, and return the seconds until its run has started."""
    began = time.time()
    project.write(f"inbox/{name}", text)
    latest = "SELECT coalesce(max(started_at), 0) FROM runs"
    eventually(lambda: time.sleep(0.2) or ask(project, latest) > began, 300)
    return ask(project, latest) - began


def measure(project: Project, files: int, idle: float) -> dict[str, str]:
    furnish(project, TRIGGERS)
    (staged := project.folder / "staged").mkdir()
    (project.folder / "inbox").mkdir()
    for number in range(files):
        (staged / f"{number}.txt").write_text(f"Invoice {number}. ".ljust(FILE_BYTES, "x"))
    found = {}
    with Server(project, env=ENV) as server:
        found["the first file, s"] = f"{delay(project, 'first.txt', 'first'):.1f}"
        process, before = psutil.Process(server.process.pid), cpu_seconds(server)
        peak = at_rest = process.memory_info().rss
        staged.rename(project.folder / "inbox/flood")
        while completed(project) <= files:
            peak = max(peak, process.memory_info().rss)
        found["CPU to take and run them all, s"] = f"{cpu_seconds(server) - before:.1f}"
        found["memory before; at most, MB"] = f"{at_rest / 2**20:.0f}; {peak / 2**20:.0f}"
    with Server(project, env=ENV) as server:
        read = psutil.Process(server.process.pid).io_counters
        before = read().read_chars
        found["idle, share of a core"] = idle_share(server, idle)
        found["read since a restart, MB"] = f"{(read().read_chars - before) / 2**20:.1f}"
        delays = [delay(project, f"flood/new{n}.txt", f"new {n}") for n in range(8)]
        found["a new file: median; worst, s"] = f"{median(delays):.1f}; {max(delays):.1f}"
        time.sleep(3)
        found["an overwritten file, s"] = f"{delay(project, 'first.txt', 'other'):.1f}"
        found["runs beyond one a file"] = f"{completed(project) - files - 10:.0f}"
    return found


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[100, 10_000])
    parser.add_argument("--idle", type=float, default=60, help="seconds to watch an idle server")
    options = parser.parse_args()
    columns = []
    for files in options.files:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Project(Path(folder)), files, options.idle))
    rows = [[name, *(each[name] for each in columns)] for name in columns[0]]
    print(table(["files", *(f"{each:,}" for each in options.files)], rows))
    with tempfile.TemporaryDirectory() as folder, Server(Project(Path(folder))) as server:
        print(f"\nIdle with no triggers: {idle_share(server, options.idle)}")


if __name__ == "__main__":
    main()
