import json
import socket
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

from lattice import Runtime, Workflow
from tests.connectors.support import SECRET, calling, run


class Line(BaseModel):
    sku: str


@pytest.fixture
def sdk_server():
    shop = MCPServer("shop", log_level="CRITICAL")

    @shop.tool()
    def lines(order: str) -> list[Line]:
        return [Line(sku=f"{order}-1")]

    app = shop.streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listening:
        thread = threading.Thread(target=server.run, args=([listening],))
        thread.start()
        yield f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


@pytest.fixture
def faults(project, site, monkeypatch):
    """An older server, with sessions. Each call takes the next fault, if one is left."""
    left = []

    def speak(handler):
        if handler.headers["Authorization"] != SECRET:
            return handler.send(401)
        if handler.command != "POST":
            return handler.send(405)
        message = json.loads(handler.body)
        about = {"capabilities": {}, "serverInfo": {"name": "old", "version": "1"}}
        result = {
            "initialize": {"protocolVersion": "2025-06-18"} | about,
            "tools/list": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "paid"}]},
        }.get(message["method"])
        if message["method"] == "tools/call" and left:
            return handler.send(*fault) if (fault := left.pop(0)) else handler.connection.close()
        if result is None:
            return handler.send(400 if "id" in message else 202)
        reply = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        return handler.send(200, reply, {"Mcp-Session-Id": "one"})

    site.replies = [speak]
    monkeypatch.setenv("LOGIN", SECRET)
    project.write(
        "lattice.toml", f'[mcp.s]\nurl = "{site.url}"\nheaders_env.Authorization = "LOGIN"'
    )
    calling(project, "s.pay")
    return left


def test_a_server_on_the_sdk(project, sdk_server):
    project.write("lattice.toml", f'[mcp.shop]\nurl = "{sdk_server}"')
    calling(project, "shop.lines", order="string", more="checks: ['$out[0].sku != \"\"']")
    assert run(project, {"order": "A"})["output"] == [{"sku": "A-1"}]
    project.write("lattice.toml", f'[mcp.shop]\nurl = "{sdk_server.removesuffix("/mcp")}"')
    assert "usually ends in /mcp" in project.lattice("check", "flow.yaml").err


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ((404,), "completed"),
        ((429,), "completed"),
        ((403,), "failed"),
        ((502,), "in_doubt"),
        (None, "in_doubt"),
    ],
)
def test_a_once_call_is_repeated_only_if_it_was_turned_away(project, faults, fault, status):
    faults.append(fault)
    assert run(project)["status"] == status


def test_a_refused_secret_stops_the_run_resumably(project, faults, monkeypatch):
    faults.append((401,))
    assert "refused our credentials" in project.lattice("run", "flow.yaml").err
    monkeypatch.setenv("LOGIN", "a-wrong-one")
    assert "401" in project.lattice("resume").err
    monkeypatch.setenv("LOGIN", SECRET)
    assert project.lattice("resume", "--json").line["output"] == "paid"


def test_no_redirect_leaves_the_host(project, faults, other_site):
    faults.append((307, b"", {"Location": other_site.url}))
    assert (run(project)["status"], other_site.seen) == ("in_doubt", [])


async def test_a_server_that_has_gone_leaves_no_doubt(faults, site):
    workflow = Workflow.load("flow.yaml")
    async with Runtime() as runtime:
        await runtime.check(workflow)
        site.close()
        ended = await runtime.run(workflow)
    assert (ended.status, ended.error_code) == ("failed", "unavailable")
