"""The base class of the built-in agents. Used alone, each runs as a workflow of one step."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property

from pydantic import ValidationError

from lattice.api import Runtime
from lattice.compiler import Workflow
from lattice.contracts.agents import AgentResult, LinkedAgent
from lattice.contracts.tools import ToolContext
from lattice.lir.errors import LatticeError, UsageError
from lattice.lir.schema import Schema
from lattice.lir.values import Json, path_text
from lattice.service import (
    Run,
)


class AgentError(LatticeError):
    """An agent that was used alone gave no answer to rely on. `run.candidate` is its last one."""

    def __init__(self, agent_id: str, run: Run) -> None:
        why = run.error or f"its run is {run.status}"
        fix = f"`lattice show {run.run_id}` lists its steps"
        super().__init__(
            why, where=f"agent `{agent_id}`", fix=fix, code=run.error_code or run.status
        )
        self.run = run


class BuiltIn(LinkedAgent):
    """An agent that the compiler lowers to ordinary nodes, and that can also run by itself."""

    async def execute(
        self, task: str, context: ToolContext | None = None, *, runtime: Runtime | None = None
    ) -> AgentResult:
        """Do the task, as a run of its own.

        `runtime` gives the models, tools, policies and journal. By default one is opened.
        """
        if not isinstance(task, str) or not task.strip():
            raise UsageError(f"`{self.agent_id}` was given no task", fix="pass it as text")
        run = await self._run(task, runtime)
        return AgentResult(
            agent_id=self.agent_id,
            task=task,
            output=run.output["output"],
            cost_usd=run.total_cost_usd,
            score=run.output["score"],
            run_id=run.run_id,
        )

    async def _run(self, task: Json, runtime: Runtime | None) -> Run:
        async with _opened(runtime) as opened:
            run = await opened.run(self._workflow(task), {"task": task})
            run = await self._settled(run, opened)
        if run.status != "completed":
            raise AgentError(self.agent_id, run)
        return run

    async def _settled(self, run: Run, runtime: Runtime) -> Run:
        """Return the run once it has ended. An agent that waits for a person overrides this."""
        return run

    def _workflow(self, task: Json) -> Workflow:
        return self._for_text

    @cached_property
    def _for_text(self) -> Workflow:
        return self._one_step({"type": "string"})

    def _one_step(self, task: Schema) -> Workflow:
        given = {"type": "object", "properties": {"task": task}, "required": ["task"]}
        workflow = Workflow(self.agent_id, input=given)
        output = workflow.agent("agent", self, task=workflow.input.task)
        workflow.output({"output": output, "score": "$ctx.nodes.agent.confidence"})
        return workflow


@asynccontextmanager
async def _opened(runtime: Runtime | None) -> AsyncIterator[Runtime]:
    if runtime is not None:
        yield runtime
        return
    async with Runtime() as own:
        yield own


@contextmanager
def settings_of(agent_id: str) -> Iterator[None]:
    """Report a fault in the settings that are checked inside the block as the agent's own."""
    try:
        yield
    except ValidationError as error:
        problems = (
            f"`{path_text(each['loc'])}`: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()
        )
        text = "; ".join(problems).replace("Input", "it")
        raise UsageError(text, where=f"agent `{agent_id}`") from None
    except ValueError as error:
        raise UsageError(str(error), where=f"agent `{agent_id}`") from None
