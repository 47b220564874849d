"""Lattice as a stranger installs it: with pip, outside the checkout, in an empty environment."""

import csv
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import pytest

from tests.local.support import TINY

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
PYTHON = os.environ.get("INSTALL_PYTHON", sys.executable)

GUARDED = """
lattice: 1
name: guarded
input:
  type: object
  required: [net, tax]
  properties: {net: {type: number}, tax: {type: number}}
nodes:
  add: {op: PACK, value: $in.net + $in.tax, out: $vars.total}
  pay: {op: TOOL_CALL, tool: pay, args: {amount: $vars.total}, out: $vars.paid}
edges: [{from: add, to: pay, when: %s}]
policies: [{name: small, tool: pay, require: $args.amount <= 100}]
output: $vars.paid ?? null
"""


def call(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def succeed(*command, **options):
    done = call(*command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Environment:
    def __init__(self, folder):
        succeed(PYTHON, "-m", "venv", folder)
        self.folder = folder
        self.python, self.lattice = folder / "bin" / "python", folder / "bin" / "lattice"

    def install(self, wanted):
        succeed(self.python, "-m", "pip", "install", "-c", ROOT / "constraints.txt", wanted)
        return self


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for step in (["init"], ["add", "."], ["commit", "-m", "Everything"]):
        succeed(*git, *step)
    return folder


@pytest.fixture(scope="module")
def base(repository, tmp_path_factory):
    environment, wheels = (tmp_path_factory.mktemp(name) for name in ("base", "wheels"))
    base = Environment(environment)
    succeed(base.python, "-m", "pip", "wheel", "--no-deps", "-w", wheels, repository)
    return base.install(next(wheels.glob("*.whl")))


@pytest.fixture(scope="module")
def local(repository, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("local"))
    # The pip that comes with Python 3.11 refuses such a URL if it names no host.
    return environment.install(f"lattice-lre[local] @ git+file://localhost{repository}")


def test_the_base_install_is_under_150_mb(base):
    files = (each for each in base.folder.rglob("*") if not each.is_symlink() and each.is_file())
    assert sum(each.stat().st_size for each in files) < 150e6


def test_it_is_typed_and_has_a_version_and_completion(base):
    assert list(base.folder.rglob("site-packages/lattice/py.typed"))
    assert re.fullmatch(r"lattice \d+\.\d+\.\d+\n", succeed(base.lattice, "--version"))
    asking = {"_LATTICE_COMPLETE": "complete_bash", "COMP_WORDS": "lattice ser", "COMP_CWORD": "1"}
    assert succeed(base.lattice, env=os.environ | asking).split() == ["serve"]


def test_the_base_install_proves_and_runs_a_workflow(base, project):
    write_guarded(project, "$vars.total <= 100")
    ran = succeed(base.lattice, "run", "flow.yaml", "--input", '{"net": 3, "tax": 1}', "--json")
    assert json.loads(ran)["output"] == "paid 4.0"


def test_the_base_install_reads_english_dates_and_whole_amounts_without_locales(base, project):
    fields = "{day: {type: string, format: date}, amount: {type: number}}"
    flow = f"lattice: 1\nname: echo\ninput: {{type: object, properties: {fields}}}\n"
    project.write("flow.yaml", flow + "nodes: {echo: {op: PACK, value: 1}}\noutput: $in")
    project.write("rows.csv", "day;amount\n4 Mar 2025;1,5 Millionen\n7 October 2025;2 million\n")
    ran = succeed(base.lattice, "run", "flow.yaml", "--input", "rows.csv", "--json")
    assert [json.loads(line)["output"] for line in ran.splitlines()] == [
        {"day": "2025-03-04", "amount": 1_500_000},
        {"day": "2025-10-07", "amount": 2_000_000},
    ]


def test_a_proof_that_needs_the_solver_is_refused_without_it(base, local, project):
    write_guarded(project, "$in.net <= 80 and $in.tax <= 20")
    refused = call(base.lattice, "check", "flow.yaml")
    assert refused.returncode == 1
    assert 'pip install ".[solver]"' in refused.stdout
    assert "proved: policy `small`" in succeed(local.lattice, "check", "flow.yaml")


def test_what_the_base_install_lacks_is_named(base, project):
    succeed(base.lattice, "init", ".")
    run = (base.lattice, "run", "workflow.yaml", "--input", "tickets.csv")
    for command, extra in [
        (run, "local"),
        ((base.python, "-c", "from lattice import *; Router()"), "vectors"),
    ]:
        refused = call(*command)
        assert f'pip install ".[{extra}]"' in refused.stdout + refused.stderr
        assert command[0] == base.python or "Traceback" not in refused.stderr


def test_a_new_project_runs_on_a_real_model_and_shows_in_the_studio(base, local, project):
    succeed(local.lattice, "init", ".")
    project.write("lattice.toml", f'[models]\nSMALL_EXEC = "local:{TINY}"')
    job = ("--input", "tickets.csv", "--limit", "3", "--out", "results.csv")
    ran = call(local.lattice, "run", "workflow.yaml", *job)
    rows = list(csv.DictReader(project.read_lines("results.csv")))
    assert len(rows) == 3 and any(row["team"] for row in rows), ran.stderr

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = [base.lattice, "serve", "--port", str(port)]
    with subprocess.Popen(serve, env=os.environ | {"LATTICE_TOKEN": "t" * 32}) as server:
        try:
            page = get_once_up(f"http://127.0.0.1:{port}/", server)
            script = re.search(r'<script [^>]*src="([^"]+)"', page.text)[1]
            assert httpx2.get(page.url.join(script)).status_code == 200
            bearer = {"Authorization": f"Bearer {'t' * 32}"}
            assert rows[0]["run_id"] in httpx2.get(page.url.join("/api/runs"), headers=bearer).text
        finally:
            server.terminate()


def test_the_core_passes_its_own_tests_on_this_python(local):
    for needed in ("pytest-asyncio", "hypothesis"):
        local.install(needed)
    core = ("tests/compiler", "tests/interpreter", "tests/runtime", "tests/notation")
    succeed(local.python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *core, cwd=ROOT)


def write_guarded(project, condition):
    project.write("shop.py", "def pay(amount: float) -> str:\n    return f'paid {amount}'")
    project.write("lattice.toml", '[tools]\npay = "shop:pay"')
    project.write("flow.yaml", GUARDED % condition)


def get_once_up(url, server):
    while server.poll() is None:
        try:
            return httpx2.get(url)
        except httpx2.ConnectError:
            time.sleep(0.1)
    raise AssertionError("the server ended")
