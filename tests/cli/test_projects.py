"""A tool is known by what it is, and the journal belongs to the project."""

import shutil
import sys
from contextlib import chdir

import pytest

RUN = ("run", "--json", "--input")


@pytest.fixture(autouse=True)
def no_home(own_folder, monkeypatch):
    monkeypatch.delenv("LATTICE_HOME")
    monkeypatch.delitem(sys.modules, "shop", raising=False)


def statuses(project, rows, flow="flow.yaml"):
    path = project.write(f"rows{len(list(project.folder.iterdir()))}.csv", "")
    path.write_text(f"Order ID,Amount,{path.stem}\n" + "".join(f"{row},\n" for row in rows))
    return [line["status"] for line in project.lattice(*RUN, path, flow).lines]


def test_a_tool_is_known_after_its_file_is_renamed_and_not_by_its_name(shop):
    assert statuses(shop, ["001,10"]) == ["completed"]
    (shop.folder / "shop.py").rename(shop.folder / "bank.py")
    shop.write("lattice.toml", '[tools]\nrefund = "bank:refund"')
    assert statuses(shop, ["001,10.0"]) == ["repeat"]
    shutil.copy(shop.folder / "bank.py", shop.folder / "other_bank.py")
    shop.write("lattice.toml", '[tools]\nrefund = "other_bank:refund"')
    assert statuses(shop, ["001,10"]) == ["completed"]


@pytest.fixture
def desk(shop):
    """The shop, moved into a folder beside the one that commands are given in."""
    for name in ("desk", "elsewhere"):
        (shop.folder / name).mkdir()
    for name in ("shop.py", "lattice.toml", "flow.yaml"):
        (shop.folder / name).rename(shop.folder / "desk" / name)
    return shop.folder / "desk"


def test_commands_find_the_journal_from_any_folder(shop, desk):
    with chdir("elsewhere"):
        assert statuses(shop, ["001,10", "002,500"], desk / "flow.yaml") == ["completed", "waiting"]
        assert shop.lattice("inbox", "--json").line["ask"] == "Refund 500?"
    moved = desk.rename(shop.folder / "moved")
    with chdir(moved):
        assert statuses(shop, ["001,10"]) == ["repeat"]
        request = shop.lattice("inbox", "--json").line["request_id"]
        assert shop.lattice("answer", request, "yes", "--json").line["status"] == "completed"
    assert not list(shop.folder.glob("elsewhere/**/*.db"))


def test_two_journals_of_one_project_become_one(shop, desk, monkeypatch):
    flow = desk / "flow.yaml"
    for home, rows in (("elsewhere", ["001,10", "002,500"]), ("desk", ["003,30"])):
        with monkeypatch.context() as patched:
            patched.setenv("LATTICE_HOME", f"{shop.folder / home}/.lattice")
            statuses(shop, rows, flow)
    with chdir("elsewhere"):
        assert statuses(shop, ["001,10", "003,30"], flow) == ["repeat", "repeat"]
        assert len(shop.lattice("runs", "--json").lines) == 5
    with chdir(desk):
        request = shop.lattice("inbox", "--json").line["request_id"]
        assert shop.lattice("answer", request, "yes").status == 0
    shutil.rmtree(desk / ".lattice")
    with chdir("elsewhere"):
        assert "which is not there" in shop.lattice("runs").err
