"""A kill cannot tell a synced write from one in the kernel's cache, but strace can."""

import itertools
import re
import shutil
import subprocess

import pytest

from tests.support import COMMAND

TOOLS = """
import os

def look() -> int:
    return os.write(2, b"MARK look\\n")

def pay() -> int:
    return os.write(2, b"MARK pay\\n")
"""
CONFIG = """
[tools]
look = { python = "marks:look", effect = "read" }
put = { python = "marks:pay", effect = "idempotent" }
pay = "marks:pay"
"""
SIGNS = {
    r"pwrite64\(\d+<.*-wal>": "write",
    r"f(data)?sync\(\d+<.*-wal>": "sync",
    r"MARK look": "look",
    r"MARK pay": "pay",
    r" write\(.*run_id": "report",
}


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_the_journal_is_synced_before_a_payment_and_a_report_and_never_for_a_read(project):
    project.write("marks.py", TOOLS)
    project.write("lattice.toml", CONFIG)
    project.workflow("""
        nodes:
          a: {op: TOOL_CALL, tool: look}
          b: {op: TOOL_CALL, tool: look, after: [a]}
          c: {op: TOOL_CALL, tool: pay, after: [b]}
          d: {op: TOOL_CALL, tool: look, after: [c]}
          e: {op: TOOL_CALL, tool: look, after: [d]}
          f: {op: TOOL_CALL, tool: put, after: [e]}
        output: 0
    """)
    strace = ["strace", "-fy", "--seccomp-bpf", "-e", "pwrite64,write,fsync,fdatasync", "-o", "log"]
    subprocess.run([*strace, *COMMAND, "run", "flow.yaml", "--json"], check=True)
    signs = (
        sign
        for line in project.read_lines("log")
        for pattern, sign in SIGNS.items()
        if re.search(pattern, line)
    )
    story = " ".join(sign for sign, _ in itertools.groupby(signs))
    reads = "look( write| look)*"
    expected = f"{reads} sync pay write {reads} sync pay write sync report"
    assert re.match(expected, story[story.index("look") :]), story
