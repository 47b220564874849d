"""A project whose workflows write a line for each input that they post."""

import base64
import hashlib
import hmac
import time

from tests.api.serving import eventually

SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes, ok").decode()
ENV = {"ORDERS_SECRET": SECRET, "EDITS_SECRET": f"whsec_{'B' * 44} {SECRET}"}

TOOLS = """
from pathlib import Path


def post(line: str) -> str:
    with Path(__file__).with_name("posted.log").open("a") as log:
        log.write(" ".join(line.split()) + "\\n")
    return "posted"
"""
INPUT = "input: {type: object, properties: {text: {type: string}}, required: [text]}\n"
POSTING = f"""{INPUT}
nodes:
  post: {{op: TOOL_CALL, tool: post, args: {{line: $in.text}}, out: $vars.receipt}}
output: $vars.receipt
"""
ECHOING = f"""{INPUT}
nodes:
  copy: {{op: PACK, value: $in, out: $vars.given}}
output: $vars.given
"""


def furnish(project, triggers, head=""):
    """Writes `post.yaml`, `echo.yaml`, and a lattice.toml with these `[triggers]`."""
    project.write("books.py", TOOLS)
    project.workflow(POSTING, "post")
    project.workflow(ECHOING, "echo")
    tools = '[tools]\npost = { python = "books:post", effect = "once" }'
    project.write("lattice.toml", f"{head}\n{tools}\n[triggers]\n{triggers}")
    return project


def status(server, name):
    return next(each for each in server.api.get("/triggers").json() if each["name"] == name)


def arrival(server, name, label, state="started"):
    """Waits until a trigger has an arrival with this label and state, and gives it."""

    def look():
        latest = status(server, name)["latest"]
        return next((a for a in latest if (a["label"], a["state"]) == (label, state)), None)

    return eventually(look)


def ended(server, run_id):
    return server.api.get(f"/runs/{run_id}", params={"wait": 50}).json()


def signed(request_id, body, *, at=None, secret=SECRET):
    """The headers of a request, signed as the Standard Webhooks specification says."""
    stamp, key = str(int(at or time.time())), base64.b64decode(secret.removeprefix("whsec_"))
    mac = hmac.digest(key, f"{request_id}.{stamp}.".encode() + body, hashlib.sha256)
    return {
        "webhook-id": request_id,
        "webhook-timestamp": stamp,
        "webhook-signature": "v1," + base64.b64encode(mac).decode(),
    }


def send(server, name, request_id, body, headers=None):
    headers = signed(request_id, body) | (headers or {})
    return server.stranger.post(f"{server.url}/hooks/{name}", content=body, headers=headers)
