import asyncio
import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager

import mcp
import pytest
from mcp.shared.exceptions import MCPError

from tests.connectors.support import run
from tests.support import COMMAND


@pytest.fixture(autouse=True)
def desk(project):
    project.write(
        "shop.py",
        """
        import os, pathlib, subprocess, time
        print("imported")

        def price(sku: str) -> float:
            print("printed"), os.write(1, b"written\\n"), subprocess.run(["cat"])
            while sku == "slow" and not pathlib.Path("go").exists():
                time.sleep(0.01)
            return 2.5

        def refund(amount: float) -> str:
            with open("paid", "a") as file:
                print(amount, file=file)
            return "R-1"
        """,
    )
    project.write(
        "lattice.toml",
        '[tools]\nprice = { python = "shop:price", effect = "read" }\nrefund = "shop:refund"',
    )
    project.workflow(
        """
        input: {type: object, required: [sku], properties: {sku: {type: string}}}
        nodes: {look: {op: TOOL_CALL, tool: price, args: {sku: $in.sku}, out: $vars.price}}
        output: {price: $vars.price}
        """,
        "quote",
    )
    project.workflow(
        """
        input: {type: object, required: [amount], properties: {amount: {type: number}}}
        nodes:
          ask: {op: HUMAN, ask: "Refund {{ $in.amount }}?", out: $vars.ok}
          pay: {op: TOOL_CALL, tool: refund, args: $in, out: $vars.receipt}
        edges: [{from: ask, to: pay, when: $vars.ok.approved}]
        output: $vars.receipt ?? null
        """,
        "refund",
    )
    project.workflow("nodes: {ask: {op: HUMAN, ask: Private?}}\noutput: 1")


@asynccontextmanager
async def connected(*options, mode="auto"):
    """The official client, which validates each result against its tool's output schema."""
    strays = []

    async def notice(message):
        strays.append(message)

    args = [*COMMAND[1:], "mcp", "quote.yaml", "refund.yaml", *options]
    server = mcp.StdioServerParameters(command=COMMAND[0], args=args, env=dict(os.environ))
    async with mcp.Client(server, mode=mode, message_handler=notice) as client:
        yield client
    assert strays == []


async def call(client, tool, **args):
    return (await client.call_tool(tool, args)).structured_content


async def test_workflows_are_typed_tools_that_only_a_person_approves(project):
    async with connected() as client:
        tools = {each.name: each for each in (await client.list_tools()).tools}
        assert list(tools) == ["quote", "refund", "get_run"]
        assert tools["quote"].input_schema["required"] == ["sku"]
        output = tools["quote"].output_schema["properties"]["output"]
        assert output["properties"]["price"]["type"] == "number"
        hints = [
            (t.annotations.read_only_hint, t.annotations.destructive_hint) for t in tools.values()
        ]
        assert hints == [(True, False), (False, True), (False, True)]

        assert (await call(client, "quote", sku="A"))["output"] == {"price": 2.5}
        for tool, args in [("quote", {"sku": 1}), ("refund", {}), ("get_run", {"run_id": "run_"})]:
            assert (await client.call_tool(tool, args)).is_error

        waiting = await call(client, "refund", amount=40)
        (request,) = waiting["requests"]
        assert (waiting["status"], request["ask"]) == ("waiting", "Refund 40?")
        with pytest.raises(MCPError, match="no tool"):
            await call(client, "answer_request", request_id=request["request_id"], answer=True)
        assert await call(client, "get_run", run_id=waiting["run_id"]) == waiting
        assert project.read_lines("paid") == []

        await asyncio.to_thread(project.lattice, "answer", request["request_id"], "yes")
        assert (await call(client, "get_run", run_id=waiting["run_id"]))["output"] == "R-1"

        key = {"lattice/idempotencyKey": "k"}
        calls = [await client.call_tool("refund", {"amount": n}, meta=key) for n in (1, 1, 2)]
        first, again = (each.structured_content["run_id"] for each in calls[:2])
        assert (first, calls[2].is_error) == (again, True)


async def test_answers_when_allowed_and_slow_runs(project):
    private = await asyncio.to_thread(run, project)
    (hidden,) = (await asyncio.to_thread(project.lattice, "inbox", "--json")).lines
    async with connected("--allow-answers", "--wait", "0.3", mode="legacy") as client:

        async def settled(result):
            while result["status"] == "running":
                result = await call(client, "get_run", run_id=result["run_id"])
            return result

        async def answer(request, value):
            args = {"request_id": request["request_id"], "answer": value}
            return await client.call_tool("answer_request", args)

        slow = await call(client, "quote", sku="slow")
        assert slow["status"] == "running"
        project.write("go", "")
        assert (await settled(slow))["output"] == {"price": 2.5}

        (request,) = (await settled(await call(client, "refund", amount=40)))["requests"]
        assert "stays open" in (await answer(request, "perhaps")).content[0].text
        done = await answer(request, {"approved": True})
        assert (await settled(done.structured_content))["output"] == "R-1"
        assert "by an MCP client" in (await answer(request, {"approved": True})).content[0].text
        assert project.read_lines("paid") == ["40.0"]

        assert "there is no request" in (await answer(hidden, {"approved": True})).content[0].text
        assert (await client.call_tool("get_run", {"run_id": private["run_id"]})).is_error


async def test_a_clients_validator_accepts_what_ours_did(project):
    project.workflow(
        r"""
        input:
          type: object
          properties:
            amount: {type: number, multipleOf: 0.01}
            who: {oneOf: [{type: string, pattern: '^\p{L}+$'}, {type: string, pattern: '^\d+$'}]}
        nodes: {copy: {op: PACK, value: $in, out: $vars.copy}}
        output: $vars.copy
        """,
        "quote",
    )
    given = {"amount": 19.99, "who": "Zoë"}
    async with connected() as client:
        assert (await call(client, "quote", **given))["output"] == given


def test_nothing_is_served_if_a_workflow_is_wrong_or_names_clash(project):
    project.write("copy.yaml", (project.folder / "quote.yaml").read_text())
    said = project.lattice("mcp", "quote.yaml", "copy.yaml")
    assert (said.status, said.out) == (2, "") and "two tools would be named `quote`" in said.err
    project.workflow("nodes: {a: {op: TOOL_CALL, tool: prise}}\noutput: 1")
    said = project.lattice("mcp", "flow.yaml")
    assert (said.status, said.out) == (1, "") and "did you mean `price`" in said.err


def ping(process, count=1):
    for number in range(count):
        print(json.dumps({"jsonrpc": "2.0", "id": number, "method": "ping"}), file=process.stdin)
    process.stdin.flush()


@pytest.mark.parametrize("pings", [1, 500], ids=["idle", "busy"])
def test_ctrl_c_stops_the_server(project, pings):
    # A shell's background job ignores the signal, and its children would too.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with project.spawn("mcp", "quote.yaml", stdin=subprocess.PIPE) as process:
        signal.signal(signal.SIGINT, before)
        ping(process, pings)
        assert '"result"' in process.stdout.readline(), process.stderr.read()
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130, process.stderr.read()
        assert "Traceback" not in process.stderr.read()


def test_the_server_ends_quietly_when_its_client_has_gone(project):
    with project.spawn("mcp", "quote.yaml", stdin=subprocess.PIPE) as process:
        process.stdout.close()
        ping(process)
        assert process.wait(30) == 0
        assert "Error" not in process.stderr.read()


async def test_a_new_policy_binds_a_server_that_is_running(project):
    async with connected("--allow-answers") as client:
        (request,) = (await call(client, "refund", amount=40))["requests"]
        policy = '[[policies]]\nname = "new"\ntool = "refund"\nrequire = "$args.amount < 5"'
        project.write("lattice.toml", "\n".join([*project.read_lines("lattice.toml"), policy]))
        answer = {"request_id": request["request_id"], "answer": {"approved": True}}
        assert "policy `new`" in (await call(client, "answer_request", **answer))["error"]
    assert project.read_lines("paid") == []


async def test_a_client_neither_sees_nor_answers_an_assigned_question(project):
    people = '[people]\n"an MCP client" = { groups = "finance" }'
    project.write("lattice.toml", "\n".join([*project.read_lines("lattice.toml"), people]))
    flow = project.folder / "refund.yaml"
    flow.write_text(flow.read_text().replace("op: HUMAN,", "op: HUMAN, assignee: finance,"))
    async with connected("--allow-answers") as client:
        waiting = await call(client, "refund", amount=40)
        assert (waiting["status"], "requests" in waiting) == ("waiting", False)
        listed = await asyncio.to_thread(
            project.lattice, "inbox", "--json", "--by", "an MCP client"
        )
        answer = {"request_id": listed.line["request_id"], "answer": {"approved": True}}
        refused = await client.call_tool("answer_request", answer)
        assert "there is no request" in refused.content[0].text
    assert project.read_lines("paid") == []


async def test_a_key_outlives_its_run(project):
    key = {"lattice/idempotencyKey": "k"}
    async with connected("--allow-answers") as client:
        started = await client.call_tool("refund", {"amount": 1}, meta=key)
        (request,) = started.structured_content["requests"]
        await call(
            client, "answer_request", request_id=request["request_id"], answer={"approved": True}
        )
        await asyncio.to_thread(project.lattice, "prune", "--older-than", "0s")
        for amount in (1, 2):
            assert (await client.call_tool("refund", {"amount": amount}, meta=key)).is_error
