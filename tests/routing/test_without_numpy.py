"""What a base install, which has no NumPy, can and cannot do."""

import subprocess
import sys

SCRIPT = """
import asyncio, sys
sys.modules["numpy"] = None

from lattice import *
from lattice.agents import *
from lattice.models import *
from lattice.testing import *

class Echo(BaseAgent):
    async def execute(self, task, context=None):
        return AgentResult(agent_id=self.agent_id, task=task, output=task)

def refusal(error):
    print(error.code, ".[vectors]" in error.fix, error.message.partition(" needs ")[0])

async def main():
    memory = ScopedMemory()
    await memory.set("key", 1, text="kept for a later search")
    for attempt in (Router, lambda: memory.search("k"), lambda: memory.set("k", 1, embedding=[1])):
        try:
            await attempt()
        except LatticeError as error:
            refusal(error)
    async with Runtime(agents=[Echo("a"), Echo("b")], models=ScriptedModel({})) as runtime:
        for error in (await runtime.check(Workflow.load("flow.yaml"))).errors:
            print(error.node, end=": ")
            refusal(error)
        plan = await Planner(runtime).plan("Greet Kim", ["a"])
        print((await Executor(runtime).execute(plan)).status)
        print((await Planner(runtime).plan("Greet Sam", ["a"])).origin.strategy)

asyncio.run(main())
"""


def test_only_vectors_need_it_and_each_use_names_the_extra_before_anything_runs(project):
    project.workflow("""
        nodes:
          one: {op: AGENT, agent: a, task: hello}
          either: {op: AGENT, agents: [a, b], task: hello, after: [one]}
          note: {op: TOOL_CALL, tool: memory.set, args: {key: k, value: 1, text: hello}}
          find: {op: TOOL_CALL, tool: memory.search, args: {query: hello}, after: [either]}
        output: 1
    """)
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert ran.stderr == ""
    assert ran.stdout.splitlines() == [
        "missing_extra True `Router`",
        "missing_extra True searching memory",
        "missing_extra True a memory entry's `embedding`",
        "either: missing_extra True choosing among agents",
        "find: missing_extra True searching memory",
        "completed",
        "skill",
    ]
