"""A project whose tools write down what they do, and can be held up halfway."""

import json
import multiprocessing
import os
import signal
import time
from dataclasses import asdict

from tests.support import Said

_TOOLS = """
import asyncio
import time
from pathlib import Path

def note(line):
    with open("calls.log", "a") as log:
        print(line, file=log)

async def pay(order: str) -> str:
    note(f"pay {order}")
    while Path("hold").exists():
        await asyncio.sleep(0.01)
    return f"paid {order}"

def pay_in_thread(order: str) -> str:
    return asyncio.run(pay(order))

async def mail(order: str) -> str:
    note(f"mail {order}")
    return f"mailed {order}"

async def check(order: str) -> str:
    while not Path("calls.log").exists():
        await asyncio.sleep(0.01)
    if Path("refuse").exists():
        raise ValueError("no such order")
    return order
"""
_CONFIG = """
[tools]
pay = "till:pay"
pay_in_thread = "till:pay_in_thread"
mail = "till:mail"
check = { python = "till:check", effect = "read" }
"""
ORDER = "input: {type: object, required: [order], properties: {order: {type: string}}}\n"
PAY_THEN_MAIL = """
nodes:
  pay: {op: TOOL_CALL, tool: pay, args: {order: $in.order}, out: $vars.receipt}
  mail: {op: TOOL_CALL, tool: mail, args: {order: $in.order}, after: [pay]}
output: $vars.receipt
"""
RUN = ("run", "flow.yaml", "--input", '{"order": "A"}', "--json")
BATCH = ("run", "flow.yaml", "--input", "orders.csv", "--concurrency", 2, "--json")


def wait_until(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)


class Shop:
    def __init__(self, project):
        self.project = project
        self.lattice = project.lattice
        self.journal = project.folder / ".lattice" / "journal.db"
        self._commands = []
        project.write("till.py", _TOOLS)
        project.write("lattice.toml", _CONFIG)
        project.write("orders.csv", "order\n" + "\n".join("ABCDEFGH"))
        self.flow(PAY_THEN_MAIL)

    def flow(self, text):
        self.project.workflow(ORDER + text)

    @property
    def calls(self):
        return self.project.read_lines("calls.log")

    def hold(self):
        self.project.write("hold", "")

    def release(self):
        (self.project.folder / "hold").unlink()

    def start(self, *args, calls=0):
        """Gives a command in another process, and waits until so many calls have begun."""
        self._commands.append(Command(self.project, args))
        wait_until(lambda: len(self.calls) >= calls)
        return self._commands[-1]

    def events(self):
        runs = self.lattice("runs", "--json").lines
        return self.lattice("show", runs[0]["run_id"], "--json").lines if runs else []

    def close(self):
        for command in self._commands:
            command.kill()


class Command:
    """Forked, which saves importing Lattice again."""

    def __init__(self, project, args):
        def give():
            signal.signal(signal.SIGINT, signal.default_int_handler)
            sender.send(json.dumps(asdict(project.lattice(*args))))

        self._receiver, sender = multiprocessing.Pipe(duplex=False)
        self._process = multiprocessing.get_context("fork").Process(target=give)
        self._process.start()
        sender.close()

    def is_running(self, seconds=0.3):
        return not self._receiver.poll(seconds)

    def said(self):
        assert not self.is_running(60), "the command hung"
        return Said(**json.loads(self._receiver.recv()))

    def interrupt(self):
        os.kill(self._process.pid, signal.SIGINT)

    def kill(self):
        self._process.kill()
        self._process.join()
