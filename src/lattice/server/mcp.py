"""Workflows as the tools of an MCP server, on the ordinary engine and journal."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from importlib.metadata import version
from typing import Any, TextIO

import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from lattice.contracts.runs import RunRecord
from lattice.lir.errors import LatticeError, UsageError, suggest
from lattice.lir.schema import Validator, summarise
from lattice.lir.values import Json, compact, digest, json_fault, preview
from lattice.runtime.people.assignees import Reviewer
from lattice.runtime.people.questions import Request
from lattice.server import mcp_tools
from lattice.server.mcp_tools import ANSWER_REQUEST, GET_RUN
from lattice.service import Caps, ChosenId, Runnable, RunRequest, Service
from lattice.util.threads import in_thread

_CLIENT = Reviewer("an MCP client")
_ERRORS = ("failed", "cancelled", "in_doubt", "interrupted")


class _Requests(anyio.AsyncFile[str]):
    """Reads requests from standard input, which it takes away from tools.

    The SDK's own reader would keep Ctrl-C waiting.
    """

    def __init__(self) -> None:
        super().__init__(os.fdopen(os.dup(0), encoding="utf-8", errors="replace"))
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)

    async def readline(self) -> str:
        return await in_thread(self.wrapped.readline)


class WorkflowServer:
    """Offers workflows as tools. A caller sees only their runs, and only by their whole ids."""

    def __init__(
        self,
        service: Service,
        runnables: Iterable[Runnable],
        *,
        caps: Caps,
        wait: float,
        allows_answers: bool,
    ) -> None:
        self._service, self._caps, self._wait = service, caps, wait
        self._allows_answers = allows_answers
        self._offered: dict[str, Runnable] = {}
        for runnable in runnables:
            caps.require_prices(runnable)
            name = mcp_tools.tool_name(runnable.program)
            if name in (GET_RUN, ANSWER_REQUEST, *self._offered):
                fix = "give each workflow a `name` of its own"
                raise UsageError(f"two tools would be named `{name}`", fix=fix)
            self._offered[name] = runnable
        programs = [each.program for each in self._offered.values()]
        tools = [*map(mcp_tools.workflow_tool, programs), mcp_tools.get_run_tool(programs)]
        tools += [mcp_tools.answer_tool(programs)] if allows_answers else []
        self._tools = {tool.name: tool for tool in tools}

    async def serve(self, output: TextIO) -> None:
        """Serve until the client closes either stream."""
        server = Server(
            "lattice",
            version=version("lattice-lre"),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        with suppress(ImportError):  # On Windows, this can hang once a thread waits on stdin.
            import_module("numpy")
        try:
            async with stdio_server(_Requests(), anyio.wrap_file(output)) as (reading, writing):
                await server.run(reading, writing, server.create_initialization_options())
        except* (BrokenPipeError, anyio.BrokenResourceError):
            # The client has gone, or a request arrived just as we were stopping.
            with suppress(BrokenPipeError):
                output.close()
        if (task := asyncio.current_task()) and task.cancelling():
            raise asyncio.CancelledError  # That error took its place.

    async def _list_tools(self, _context: object, _params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(self._tools.values()))

    async def _call_tool(
        self, _context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in self._tools:
            problem = f"there is no tool {preview(params.name)}"
            raise MCPError(
                types.INVALID_PARAMS, f"{problem}; {suggest(params.name[:200], self._tools)}"
            )
        try:
            return await self._outcome_of(self._act(params))
        except LatticeError as error:
            return _reply(self._without_secrets(str(error)), is_error=True)

    def _act(self, params: types.CallToolRequestParams) -> str:
        """Carry out a call, and return the id of the run that it is about."""
        args, runnable = params.arguments or {}, self._offered.get(params.name)
        key = dict[str, Any](params.meta or {}).get("lattice/idempotencyKey")
        if runnable:
            return self._start(runnable, args, key)
        # The SDK's server checks no arguments.
        if violations := Validator(self._tools[params.name].input_schema).violations(args):
            raise UsageError(f"the arguments do not fit `{params.name}`: {summarise(violations)}")
        if params.name == GET_RUN:
            return self._visible(args["run_id"], f"run {preview(args['run_id'])}").run_id
        return self._answer(args["request_id"], args["answer"])

    def _start(self, runnable: Runnable, given: Json, key: object) -> str:
        chosen = None
        if isinstance(key, str) and not json_fault([key, given]):
            name = runnable.program.name
            # The runs of earlier versions have ids that do not tell the key from the arguments.
            if earlier := self._service.runs.lookup(f"run_{digest([name, key, given])[:16]}"):
                return earlier.run_id
            chosen = ChosenId(f"run_{digest([name, key])[:16]}", digest(given)[:8])
        return self._service.runs.start(RunRequest(runnable, given, self._caps, None, chosen))[0]

    def _answer(self, request_id: str, answer: Json) -> str:
        inbox = self._service.inbox
        request = inbox.lookup(request_id)
        run_id = request.run_id if request and _CLIENT.may_answer(request) else ""
        run = self._visible(run_id, f"request {preview(request_id)}")
        inbox.post(inbox.find(request_id), answer, _CLIENT)
        return run.run_id

    def _visible(self, run_id: str, what: str) -> RunRecord:
        run = self._service.runs.lookup(run_id)
        if run is None or all(run.workflow != each.program.name for each in self._offered.values()):
            raise UsageError(f"there is no {what}", fix="give an id that this server returned")
        return run

    async def _outcome_of(self, run_id: str) -> types.CallToolResult:
        """Wait for a run and describe it. It goes on if the wait ends, or the caller gives up."""
        service, trouble = self._service, {}
        try:
            service.runs.deliver_answers(run_id)
            with suppress(TimeoutError):
                await asyncio.wait_for(service.runs.wait(run_id), self._wait)
            await service.storage.sync()
        except LatticeError as error:  # The caller still needs the id, to ask again.
            trouble = {"error": self._without_secrets(str(error))}
        run = service.runs.get(run_id)
        open_to_client = filter(_CLIENT.may_answer, service.inbox.records(run_id=run_id))
        requests = list(map(Request.of, open_to_client))
        may_answer = self._allows_answers and bool(requests)
        result = mcp_tools.result_of(run, requests, may_answer=may_answer) | trouble
        return _reply(compact(result), result, is_error=run.status in _ERRORS)

    def _without_secrets(self, message: str) -> str:
        for runnable in self._offered.values():
            message = runnable.bindings.without_secrets(message)
        return message


def _reply(text: str, structured: Json = None, *, is_error: bool) -> types.CallToolResult:
    more = {} if structured is None else {"structured_content": structured}
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error, **more)
