"""Kills real processes at every journal write and inside every call, and audits what follows.

In place of a kill, the disk may fill at the same points. Lattice has no hook for either: the child
wraps its SQLite connection. Children are forked from a process that has compiled the workflow.
"""

import asyncio
import gc
import itertools
import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import traceback
from collections import Counter
from functools import partial

from lattice.contracts.event_codec import EFFECT_STARTED, STEP_ENDED
from lattice.lir.errors import JournalError
from tests.durability.generator import generate
from tests.durability.world import World

_WRITES = ("INSERT", "UPDATE", "DELETE")
_BEFORE_COMMIT, _DISK_FULL = "before a commit", "with the disk full"
_PATIENCE_SECONDS = 120
_DIARY_BYTES = 50_000


class Trial:
    """One generated workflow, run alone or as a batch of three rows."""

    def __init__(self, seed, folder, *, batch=False, failing=False, fills_disk=False):
        self.seed = seed
        self.kills = Counter()
        self._fills_disk = fills_disk
        self._home, self._report = folder / "home", folder / "report.json"
        self._rows = folder / "rows.csv" if batch else None
        if self._rows:
            self._rows.write_text("id\na\nb\nc\n")
        self._world = World(folder / "diary")
        self._workflow = generate(seed, folder, failing=failing).workflow
        journal = self._home / "journal.db"
        self._starter, self._resumer = self._world.runtime(journal), self._world.runtime(journal)
        report = asyncio.run(self._starter.check(self._workflow))
        assert report.is_safe, report
        self._begin_afresh()
        self._live(None)
        self.expected = self._audit()

    def kill_everywhere(self, stride=1):
        """Kill the run at every `stride`th point. Every third time, kill its recovery too."""
        chance = random.Random(self.seed)
        for count in itertools.count():
            points = [1 + self.seed % stride + count * stride]
            points += [chance.randint(1, 12) for _ in range(2 * (count % 3 == 2))]
            self._begin_afresh()
            lives = 0
            while self._live(points[lives] if lives < len(points) else None):
                lives += 1
            try:
                assert self._audit() == self.expected, "the result differs"
            except AssertionError as error:
                error.add_note(f"seed {self.seed}, killed at points {points}")
                raise
            if not lives:
                return
            self.kills["during a recovery"] += lives - 1
            self.kills[self._world.entries("killed")[0][0]] += 1

    def _begin_afresh(self):
        shutil.rmtree(self._home, ignore_errors=True)
        self._report.unlink(missing_ok=True)
        self._world.forget()

    def _live(self, fatal_point):
        """Take the work as far as one process gets. True if it was killed."""
        if (child := os.fork()) == 0:
            try:
                gc.disable()  # A collection would copy every page that the parent shares.
                signal.alarm(_PATIENCE_SECONDS)
                self._arm(fatal_point)
                self._report.write_text(json.dumps({"runs": asyncio.run(self._finish())}))
            except BaseException as error:
                if isinstance(error, JournalError) and error.code == "journal_ioerr":
                    self._die(_DISK_FULL)
                self._report.write_text(json.dumps({"error": traceback.format_exc()}))
            finally:
                os._exit(0)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL

    def _die(self, moment):
        self._world.note("killed", moment)
        for process in (self._world.process, os.getpid()):  # This one may be a probe's copy.
            os.kill(process, signal.SIGKILL)

    def _arm(self, fatal_point):
        world, points = self._world, itertools.count(1)

        def at_risk(moment):
            if next(points) != fatal_point:
                return
            if not self._fills_disk:
                self._die(moment)
            written = (self._home / "journal.db-wal").stat().st_size
            resource.setrlimit(resource.RLIMIT_FSIZE, (max(written, _DIARY_BYTES), -1))

        class Watched(sqlite3.Connection):
            def execute(self, sql, values):
                return self._watch(super().execute, sql, values)

            def executemany(self, sql, rows):
                return self._watch(super().executemany, sql, rows)

            def _watch(self, execute, sql, values):
                if sql != "COMMIT" and (self.in_transaction or not sql.startswith(_WRITES)):
                    return execute(sql, values)
                at_risk(_BEFORE_COMMIT)
                cursor = execute(sql, values)
                world.note("committed")
                at_risk("after a commit")
                return cursor

        world.recall()
        world.process = os.getpid()
        world.at_risk = at_risk
        sqlite3.connect = partial(sqlite3.connect, factory=Watched)

    async def _finish(self):
        """What a user does: resume, and give the command again if it had not got going."""
        if self._home.exists() and (not self._rows or len(self._world.diary) % 2):
            async with self._resumer as runtime:  # It has only the journal's copy of the program.
                if runs := await runtime.runs():
                    await (runtime.resume_all() if self._rows else runtime.resume(runs[0]))
        async with self._starter as runtime:
            if self._rows:
                order = [run.run_id async for run in runtime.batch(self._workflow, self._rows)]
            else:
                runs = await runtime.runs() or [await runtime.run(self._workflow, {"id": "a"})]
                order = [runs[0].run_id]
            runs = {run.run_id: run for run in await self._world.attend(runtime)}
            assert sorted(runs) == sorted(order), "a row ran twice"
            for run in runs.values():
                await audit_record(runtime, run)
        # Rows share keys, and which of them makes such a call is a matter of timing.
        statuses = {"repeat": "completed"}
        return [[statuses.get(runs[n].status, runs[n].status), runs[n].output] for n in order]

    def _audit(self):
        assert self._report.exists(), "the recovery hung"
        report = json.loads(self._report.read_text())
        self._world.recall()
        audit(self._world)
        assert "error" not in report, report["error"]
        return report["runs"]


async def audit_record(runtime, run):
    """The run has ended, it replays, and it began no call after the step that failed it."""
    assert run.status in ("completed", "repeat", "failed"), run
    await runtime.replay(run)
    has_failed = False
    async for event in runtime.events(run):
        has_failed |= event.kind == STEP_ENDED and event.step == run.error_step
        if has_failed and event.kind == EFFECT_STARTED:
            assert event.data["request"]["type"] == "doubt", f"{event.step} began too late"


def audit(world):
    """Judges by the world's diary alone. A kill may lose only the result being committed."""
    paid = Counter(tag for tag, _ in world.entries("acted", "pay"))
    assert max(paid.values(), default=1) == 1, f"paid twice: {paid.most_common(1)}"
    keys = set(world.entries("called", "put"))
    assert len(keys) == len(dict(keys)), "one call had two idempotency keys"
    assert len(keys) == len({key for _, key in keys}), "two calls shared an idempotency key"
    returned, kept = [], set()
    for what, *about in world.diary:
        call = tuple(about[:2])
        if what == "doubted" and call[1].startswith("key-"):
            continue  # Each step that met the key while it was in doubt asks for itself.
        if what in ("called", "asked", "doubted"):
            assert call not in kept, f"a finished call was lost: {call}"
        elif what == "returned" and call[0] != "look":
            returned.append(call)
        elif what == "answered":
            kept.add(call)
        elif what == "committed":
            kept.update(returned)
        elif what == "killed":
            if about != [_DISK_FULL]:
                kept.update(returned[:-1] if about == [_BEFORE_COMMIT] else returned)
            returned = []
    doubted = {tag for (tag,) in world.entries("doubted", "pay")}
    unheard = {tag for tag in paid if ("pay", tag) not in kept} - doubted
    assert not unheard, f"paid, with neither a result nor a doubt: {unheard}"
