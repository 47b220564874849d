import json
import sys
import time
from pathlib import Path

import psutil

SECRET = "s3cr3t/t0ken+value"
SMALL_SERVER = Path(__file__).with_name("small_server.py")


def calling(project, tool, args="$in", more="", **kinds):
    """Writes flow.yaml. `kinds` are the types of the input's required fields."""
    fields = {name: {"type": kind} for name, kind in kinds.items()}
    given = {"type": "object"} | ({"properties": fields, "required": list(kinds)} if kinds else {})
    project.workflow(f"""
        input: {json.dumps(given)}
        nodes:
          call:
            op: TOOL_CALL
            tool: {tool}
            args: {args}
            retry: {{attempts: 3, backoff: 0.001}}
            out: $vars.result
            {more}
        output: $vars.result
    """)


def run(project, given=None):
    said = project.lattice("run", "flow.yaml", "--input", json.dumps(given or {}), "--json")
    assert said.out, said.err
    return said.line


def small_server(project, settings="", *options):
    command = json.dumps([sys.executable, "-S", str(SMALL_SERVER), *options])
    project.write("lattice.toml", f"[mcp.s]\ncommand = {command}\n{settings}")


def all_that_is_kept(project):
    """The journal's bytes, and its events as a user can read them."""
    files = filter(Path.is_file, (project.folder / ".lattice").rglob("*"))
    raw = b"".join(map(Path.read_bytes, files))
    runs = project.lattice("runs", "--json").lines
    shown = (project.lattice("show", each["run_id"], "--json").out for each in runs)
    return raw.decode(errors="replace") + "".join(shown)


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(holds, seconds=30):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)
