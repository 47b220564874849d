"""An MCP server without the SDK, so that it starts at once and can misbehave.

It lists two tools to a page, and notes its starts and calls in its working folder.
`changes.json` there replaces tools, or removes them.
"""

import json
import os
import sys
import textwrap
import time
from pathlib import Path

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
REFUSAL = {"code": -32601, "message": f"unknown to {os.environ.get('API_TOKEN')}"}


def record(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


TOOLS = {
    "say": {"inputSchema": {"type": "object"}},
    "fail": {"inputSchema": {"type": "object"}},
    "die": {"inputSchema": {"type": "object"}},
    "hang": {"inputSchema": {"type": "object"}},
    "leave": {"inputSchema": {"type": "object"}},
    "environment": {"inputSchema": {"type": "object"}},
    "add": {"inputSchema": record(a=NUMBER, b=NUMBER), "outputSchema": record(result=NUMBER)},
    "pay": {"inputSchema": record(amount=NUMBER), "outputSchema": record(receipt=TEXT)},
}


def note(name, line):
    with Path(name).open("a") as file:
        print(line, file=file)


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def call(name, args):
    note("calls", name)
    is_first = Path("calls").read_text().split().count(name) == 1
    if name == "die" and is_first:
        print(*textwrap.wrap(f"login={os.environ.get('API_TOKEN')}", 15), sep="\n", file=sys.stderr)
        sys.exit("out of memory")
    if name == "add" and args["a"] == -13:
        sys.exit("unlucky")
    if name == "hang" and is_first:
        time.sleep(600)
    if name == "say":
        return args
    if name == "fail":
        return text(f"no such account for {os.environ.get('API_TOKEN')}", isError=True)
    if name == "environment":
        return text(json.dumps(dict(os.environ)))
    if name == "add":
        return text("", structuredContent={"result": args["a"] + args["b"]})
    if name == "pay":
        return text("", structuredContent={"receipt": "R-1" if args["amount"] else 0})
    return text("done")


def page(cursor):
    changes = Path("changes.json")
    tools = TOOLS | (json.loads(changes.read_text()) if changes.exists() else {})
    listed = [{"name": name, **each} for name, each in tools.items() if each]
    start = 0 if "circles" in sys.argv else int(cursor or 0)
    more = {"nextCursor": str(start + 2)} if start + 2 < len(listed) else {}
    return {"tools": listed[start : start + 2], **more}


def answer(method, params):
    if method == "server/discover":
        if "newest" not in sys.argv:
            sys.exit("an early SDK stops at a method that it does not know")
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "initialize" and "newest" not in sys.argv:
        about = {"name": "small", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        return page(params.get("cursor"))
    return call(params["name"], params["arguments"]) if method == "tools/call" else None


note("starts", os.getpid())
if Path("broken").exists():
    sys.exit(f"cannot log in with {os.environ.get('API_TOKEN')}")
for line in sys.stdin:
    if "rubbish" in sys.argv:
        print(f"Welcome! Your token is {os.environ.get('API_TOKEN')}", flush=True)
    if "id" in (message := json.loads(line)) and "mute" not in sys.argv:
        params = message.get("params", {})
        result = answer(message["method"], params)
        if result and "newest" in sys.argv:
            result |= {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        reply = {"result": result} if result else {"error": REFUSAL}
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
        if params.get("name") == "leave":
            break
