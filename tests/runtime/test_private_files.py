"""The journal holds every input and prompt, so no other user may read it."""

import os
import sys

import pytest

from lattice import Runtime

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no permission bits")

FLOW = "nodes: {a: {op: PACK, value: 1, out: $vars.a}}\noutput: $vars.a"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def open_to_others(folder):
    return [each.name for each in (folder, *folder.rglob("*")) if each.stat().st_mode & 0o077]


async def test_a_new_journal_is_private_with_its_log_and_locks(project):
    home = project.folder / ".lattice"
    async with Runtime() as runtime:
        await runtime.run(project.workflow(FLOW))
        assert {"journal.db-wal", "journal.db-owners"} <= {each.name for each in home.iterdir()}
        assert open_to_others(home) == []


@pytest.mark.parametrize("name", [".lattice", "state"])
def test_an_existing_journal_becomes_private_when_it_is_read(project, monkeypatch, name):
    home = project.folder / name
    monkeypatch.setenv("LATTICE_HOME", str(home))
    project.workflow(FLOW)
    project.lattice("run", "flow.yaml")
    for each in (home, *home.rglob("*")):
        each.chmod(0o755)
    assert project.lattice("runs", "--json").line["status"] == "completed"
    assert open_to_others(home) == []


async def test_a_folder_that_holds_other_files_keeps_its_permissions(project):
    shared = project.write("shared/notes.txt", "ours").parent
    async with Runtime(journal=shared) as runtime:
        await runtime.run(project.workflow(FLOW))
    assert open_to_others(shared) == ["shared", "notes.txt"]
