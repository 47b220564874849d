"""Does what users do, in a seeded order, and judges by a model of what they meant.

The model knows nothing of the ledger. It counts, for each invoice and amount, the payments that the
user has meant: as many as any one file has had, and one more for each that was asked for anew. The
tools keep their own diary. A kill is simulated in process: from then on no run can be saved, and no
tool acts.
"""

import json
import random
import re
import time
from collections import Counter
from contextlib import chdir, contextmanager, suppress
from functools import partial
from itertools import count
from unittest.mock import patch

from lattice import LatticeError, NothingDone, Runtime, ToolContext, Workflow, compiler
from lattice.journal.sql.runs import SqlRuns
from lattice.lir.errors import JournalError
from lattice.runtime.actions import forking
from lattice.runtime.actions.starting import launch
from lattice.runtime.setup import tool_setup
from lattice.testing import ScriptedModel

ACTIONS = {
    **{"run": 6, "grow": 3, "fix_typo": 1, "fix_amount": 1, "drop_row": 1, "move_file": 1},
    **{"edit_workflow": 1, "rename_workflow": 1, "rename_tool": 1, "change_folder": 1},
    **{"resume": 2, "approve": 1, "fork": 2, "prune": 2, "set_clock_back": 1},
    **{"run_singly": 1, "again": 1, "again_for_all": 0.5},
}
MEMOS = ('"rent"', "$ctx.run_id", "$vars.memo")
_TOOLS = ("pay", "mail")
_built = {}
_user = None


def pay(id: str, amount: float, context: ToolContext, memo: str = "") -> str:
    return _user.call("pay", id, amount, context.run_id)


def mail(id: str, amount: float, context: ToolContext) -> str:
    return _user.call("mail", id, amount, context.run_id)


async def play(seed, folder, journal=None, steps=8):
    """Play one sequence. It leaves nothing unfinished, so the next can use its journal."""
    global _user
    _user = user = User(seed, folder, journal)
    with user.world(), chdir(folder):
        try:
            await user.play(steps)
        except Exception as error:
            error.add_note(f"seed {seed}, {user.style}: {' '.join(user.story)}")
            raise
    return user.tally


class User:
    def __init__(self, seed, folder, journal):
        self.chance = chance = random.Random(seed)
        self.folder, self.journal, self.seed = folder, journal, seed
        self.style = {
            "key": chance.choice((None, None, None, "workflow", "call")),
            "memo": chance.choice(MEMOS),
            "asks": chance.random() < 0.25,
        }
        self.names = count()
        self.rows = [self.new_row() for _ in range(2)]
        self.file, self.name, self.tool, self.edits = "rows.csv", f"flow{seed}", "pay", 0
        self.here, self.behind = folder, 0
        self.files, self.workflows, self.story = [], {}, []
        self.meant, self.made, self.by_run = Counter(), Counter(), set()
        self.parents, self.resolved = {}, set()
        self.fuse, self.is_dead, self.refusals = None, False, 0.0
        self.tally = Counter()

    # The world

    @contextmanager
    def world(self):
        save, now = SqlRuns.save, time.time

        link, linked = compiler.link, {}

        def link_once(workflow, *arguments, **options):
            if workflow not in linked:
                linked[workflow] = link(workflow, *arguments, **options)
            return linked[workflow]

        def build_once(name, *arguments, build=tool_setup._python_tool):
            if name not in _built:
                _built[name] = build(name, *arguments)
            return _built[name]

        def save_unless_dead(runs, run, events, **options):
            if self.is_killed():
                raise JournalError("killed", code="killed")
            save(runs, run, events, **options)

        with (
            patch.object(SqlRuns, "save", save_unless_dead),
            patch("time.time", lambda: now() - self.behind),
            # Reading type hints and compiling would take most of the time.
            patch.object(tool_setup, "_python_tool", build_once),
            patch.object(compiler, "link", link_once),
        ):
            yield

    def is_killed(self):
        if self.fuse is not None and not self.is_dead:
            self.fuse -= 1
            self.is_dead = self.fuse < 0
        return self.is_dead

    def call(self, tool, id, amount, run_id):
        if self.is_killed() or random.Random(f"{self.story}{tool}{id}").random() < self.refusals:
            raise NothingDone("closed")
        self.made[tool, id, amount] += 1
        self.by_run.add((run_id, tool))
        return f"{tool} {id}"

    async def command(self, work, *, may_fail=True):
        """Run one command, as a process of its own would. It may be killed, or meet refusals."""
        fate = self.chance.random() if may_fail else 1
        self.fuse = self.chance.randrange(16) if fate < 0.3 else None
        self.refusals = 0.4 if 0.3 <= fate < 0.5 else 0.0
        names = dict.fromkeys(("pay", self.tool, "settle"), "pay") | {"mail": "mail"}
        tools = "".join(f'{name} = "{__name__}:{each}"\n' for name, each in names.items())
        server = f'[journal]\nurl = "{self.journal}"\n' if self.journal else ""
        (self.folder / "lattice.toml").write_text(f"[tools]\n{tools}{server}")
        model = ScriptedModel({"write": lambda _: f"Thanks, number {next(self.names)}."})
        try:
            with chdir(self.here):
                async with Runtime(models=model) as runtime:
                    for run in await work(runtime) or ():
                        self.check_report(run)
        except JournalError as error:
            if error.code != "killed":
                raise
        self.tally["kills"] += self.is_dead
        self.fuse, self.is_dead = None, False
        for (tool, *payment), times in self.made.items():
            assert times <= self.meant[tuple(payment)], f"{tool} {payment} was repeated unasked"

    # The checks

    def acted(self, run_id):
        return any((run_id, tool) in self.by_run for tool in _TOOLS)

    def check_report(self, run):
        self.tally[run.status] += 1
        if run.status == "completed" and run.repeat_of is None:
            assert all((run.run_id, tool) in self.by_run for tool in _TOOLS), f"not made: {run}"
        elif run.status == "completed" and self.style["key"] is None:
            assert self.acted(run.run_id) or run.run_id in self.parents, f"not made: {run}"
        elif run.status == "repeat" and run.repeat_of != run.run_id:
            assert not self.acted(run.run_id), f"made, but shown as a repeat: {run}"
            assert self.acted(run.repeat_of) or run.repeat_of in self.resolved, f"no first: {run}"

    def check_all_made(self):
        for tool in _TOOLS:
            made = {tuple(payment): n for (each, *payment), n in self.made.items() if each == tool}
            assert made == +self.meant, f"{tool}: made {made}, and meant {dict(self.meant)}"

    # What the user has

    def new_row(self):
        return (f"{self.seed}-{next(self.names)}", self.chance.choice((10, 12.5)), "note")

    def workflow(self):
        key, memo, asks = self.style.values()
        fields = {"id": {"type": "string"}, "amount": {"type": "number"}}
        fields |= {} if key == "workflow" else {"note": {"type": "string"}}
        args = {"id": "$in.id", "amount": "$in.amount"}
        call = {"op": "TOOL_CALL", "retry": {"attempts": 1}, "args": args}
        call |= {"key": "$in.id"} if key == "call" else {}
        nodes = {"start": {"op": "PACK", "value": self.edits}}
        if memo == "$vars.memo":
            nodes["write"] = {"op": "LLM_WRITE", "input": "$in.id", "instruction": "Thank them."}
            nodes["write"] |= {"out": memo, "max_words": 9}
        if asks:
            nodes["ask"] = {"op": "HUMAN", "ask": "Pay?", "out": "$vars.ok"}
        nodes["pay"] = call | {"tool": self.tool, "args": args | {"memo": f"{{{{ {memo} }}}}"}}
        nodes["mail"] = call | {"tool": "mail"}
        edges = [{"from": a, "to": b} for a, b in zip(nodes, list(nodes)[1:], strict=False)]
        if asks:
            edges[-2]["when"] = "$vars.ok.approved"
        document = {"lattice": 1, "name": self.name, "nodes": nodes, "edges": edges, "output": 1}
        document["input"] = {"type": "object", "required": list(fields), "properties": fields}
        path = self.folder / "flow.json"
        text = json.dumps(document | ({"key": "$in.id"} if key == "workflow" else {}))
        if text not in self.workflows:
            path.write_text(text)
            self.workflows[text] = Workflow.load(path)
        return self.workflows[text]

    async def in_project(self, work, *, may_fail=True):
        """Give a command that names no workflow, from the project's own folder."""
        here, self.here = self.here, self.folder
        await self.command(work, may_fail=may_fail)
        self.here = here

    async def run_file(self, rows, *, again=False, may_fail=True):
        (path := self.folder / self.file).parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{a},{b},{c}\n" for a, b, c in [("id", "amount", "note"), *rows]))

        async def work(runtime):
            return [run async for run in runtime.batch(self.workflow(), path, again=again)]

        await self.command(work, may_fail=may_fail)

    async def finish(self):
        """Resume, answer and resolve all there is, and see that what was meant is made."""
        await self.in_project(self.attend, may_fail=False)
        # Failed rows may have been pruned.
        for rows in self.files if "prune" in self.story else ():
            await self.run_file(rows, may_fail=False)
            await self.in_project(self.attend, may_fail=False)
        self.check_all_made()

    async def attend(self, runtime):
        runs = []
        for _ in range(50):
            runs += await runtime.resume_all(failed=True)
            runs += await self.answer_all(runtime)
            if not (doubts := await runtime.runs(status="in_doubt")):
                return runs
            runs.append(await self.resolve(runtime, min(doubts, key=_first_call_of)))
        raise AssertionError("the doubts never end")

    async def answer_all(self, runtime):
        return [await runtime.answer(each, {"approved": True}) for each in await runtime.inbox()]

    async def resolve(self, runtime, run):
        """Say truly what became of a call. One that has been answered for is only retried."""
        first = _first_call_of(run) or run.run_id
        tool, is_new = run.error_step, (first, run.error_step) not in self.resolved
        self.resolved |= {(first, tool), run.run_id}
        if is_new and (first, tool) in self.by_run:
            return await runtime.resolve(run, done="found")
        return await runtime.resolve(run, retry=True)

    # What the user does

    async def play(self, steps):
        for action in [
            "run",
            *self.chance.choices(list(ACTIONS), ACTIONS.values(), k=steps),
            "run",
        ]:
            self.story.append(action)
            self.tally["actions"] += 1
            if work := getattr(self, action)():
                await work
        await self.finish()
        self.behind = 0
        await self.in_project(self.prune_all, may_fail=False)
        self.tally["calls"] += self.made.total()

    async def run(self):
        for payment, times in Counter(row[:2] for row in self.rows).items():
            self.meant[payment] = max(self.meant[payment], 1 if self.style["key"] else times)
        if self.rows not in self.files:
            self.files.append(list(self.rows))
        await self.run_file(self.rows)

    def grow(self):
        row = self.chance.choice(self.rows) if self.chance.random() < 0.5 else self.new_row()
        self.rows.insert(self.chance.randrange(len(self.rows) + 1), row)

    def fix_typo(self):
        at = self.chance.randrange(len(self.rows))
        self.rows[at] = (*self.rows[at][:2], f"note {next(self.names)}")

    def fix_amount(self):
        if not self.style["key"]:  # Under a key it is a conflict.
            id, amount, note = self.rows.pop()
            self.rows.append((id, amount + 1, note))

    def drop_row(self):
        self.rows = self.rows[1:] or self.rows

    def move_file(self):
        self.file = f"done/{next(self.names) % 3}.csv"

    def edit_workflow(self):
        self.edits += 1

    def rename_workflow(self):
        self.name += "x"

    def rename_tool(self):
        self.tool = "settle" if self.tool == "pay" else "pay"

    def change_folder(self):
        self.here = self.folder.parent / self.chance.choice(
            ("elsewhere", f"{self.folder.name}/sub")
        )
        self.here.mkdir(exist_ok=True)

    def set_clock_back(self):
        self.behind += 3600

    def resume(self):
        return self.in_project(
            lambda runtime: runtime.resume_all(failed=self.chance.random() < 0.5)
        )

    def approve(self):
        return self.in_project(self.answer_all)

    def prune(self):
        return self.in_project(self.prune_all)

    async def prune_all(self, runtime):
        await runtime.prune(older_than_days=0)

    def fork(self):
        async def work(runtime):
            if runs := await runtime.runs():
                original = self.chance.choice(runs)
                with patch.object(forking, "launch", partial(self.launch_fork, original)):
                    return [await runtime.fork(original, "start", allow_effects=True)]
            return []

        return self.in_project(work)

    def launch_fork(self, original, engine, admission):
        """Note a fork as soon as it is stored, since its command may be killed before it ends."""
        self.parents[admission.run_id] = original.run_id
        return launch(engine, admission)

    async def anew(self, payments, work):
        """Ask for payments anew. The user first tidies up, so that it is plain what is meant."""
        await self.finish()
        for payment in payments:
            self.meant[payment] = 1 if self.style["key"] else self.meant[payment] + 1
        await work()
        await self.in_project(self.attend, may_fail=False)
        self.check_all_made()

    def run_singly(self):
        id, amount, note = self.chance.choice(self.rows)
        given = {"id": id, "amount": amount} | ({} if self.style["key"] else {"note": note})
        given |= {"note": note} if self.style["key"] == "call" else {}

        async def work(runtime):
            run = await runtime.run(self.workflow(), given)
            self.parents[run.run_id] = None
            return [run]

        return self.anew([(id, amount)], lambda: self.command(work, may_fail=False))

    def again_for_all(self):
        payments = [row[:2] for row in self.rows]
        return self.anew(payments, lambda: self.run_file(self.rows, again=True, may_fail=False))

    async def again(self):
        """Run a file of one row that has been paid, and have its calls made all the same."""
        id, amount, _ = row = (*self.chance.choice(self.files[0])[:2], f"again {next(self.names)}")
        if self.style["key"]:
            return

        async def make_again(runtime):
            (held,) = await runtime.runs(limit=1)
            made = await runtime.again(held)
            with suppress(LatticeError):
                await runtime.again(held)  # Asking twice makes them once.
            return [made]

        async def work():
            await self.run_file([row], may_fail=False)
            await self.in_project(self.attend, may_fail=False)
            await self.in_project(make_again, may_fail=False)

        await self.anew([(id, amount)], work)


def _first_call_of(run):
    """Return the run whose doubt has put this one in doubt, or nothing if the doubt is its own."""
    found = re.search(r"run (run_\w+) called", run.error)
    return found[1] if found else ""
