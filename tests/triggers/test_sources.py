"""When the schedule and the folder hand an arrival over."""

import asyncio
import sys
import weakref
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from lattice.contracts.arrivals import ArrivalRecord, stored_key
from lattice.tables import open_table
from lattice.triggers.folder import Folder
from lattice.triggers.schedule import Schedule

BERLIN = ZoneInfo("Europe/Berlin")


class Notebook:
    """An intake that notes all that it is offered, even twice."""

    def __init__(self, state="started"):
        self.cursor, self.state = None, state
        self.offered, self.skipped, self.records, self.stored = [], [], {}, {}

    def advance(self, cursor):
        self.cursor = cursor

    def find(self, key):
        return self.records.get(key)

    async def take(self, arrival, payload):
        self.offered.append((payload.offered or {}).get("scheduled_at") or payload.content)
        return await self.refuse(arrival, None)

    async def refuse(self, arrival, error):
        record = ArrivalRecord("t", stored_key(arrival.key), 0, arrival.label, self.state)
        return self.records.setdefault(arrival.key, record)

    async def skip(self, arrival, reason):
        self.skipped.append(arrival.label)

    def marks(self):
        return dict(self.stored)

    def mark(self, mark, arrival):
        self.stored[mark] = arrival.key

    def unmark(self, marks):
        self.stored = {mark: key for mark, key in self.stored.items() if mark not in marks}


async def serve(intake, expression, start, stop, **options):
    """Polls a new schedule as often as it asks, between two times in Berlin."""
    now, end = (datetime.fromisoformat(t).replace(tzinfo=BERLIN).timestamp() for t in (start, stop))
    schedule = Schedule(expression, BERLIN, {}, clock=lambda: now, **options)
    while now <= end:
        now += await schedule.poll(intake)
    return intake.offered


@pytest.mark.parametrize(
    ("expression", "day", "times"),
    [
        ("30 2 * * *", "2027-03-28", ["03:00+02"]),
        ("30 2 * * *", "2027-10-31", ["02:30+02"]),
        ("0,30 2,3 * * *", "2027-03-28", ["03:00+02", "03:30+02"]),
        ("30 * * * *", "2027-03-28", ["01:30+01", "03:30+02"]),
        ("30 * * * *", "2027-10-31", ["01:30+02", "02:30+02", "02:30+01", "03:30+01"]),
        ("@hourly", "2027-01-01", ["02:00+01", "03:00+01"]),
    ],
)
async def test_daylight_saving(expression, day, times):
    offered = await serve(Notebook(), expression, f"{day} 01:10", f"{day} 03:50")
    assert offered == [f"{day}T{each[:5]}:00{each[5:]}:00" for each in times]


@pytest.mark.parametrize(
    ("expression", "options", "offered", "skipped"),
    [
        ("0 9 * * *", {}, ["2027-01-07T09:00:00+01:00"], []),
        ("0 9 * * *", {"skips_missed": True}, [], ["2027-01-07 09:00:00 CET"]),
        ("0 8 * * *", {}, [], []),
    ],
)
async def test_after_an_outage_only_the_latest_time_counts(expression, options, offered, skipped):
    intake = Notebook()
    await serve(intake, "0 9 * * *", "2027-01-04 10:00", "2027-01-04 10:01")
    await serve(intake, expression, "2027-01-07 12:00", "2027-01-07 12:05", **options)
    assert (intake.offered, intake.skipped) == (offered, skipped)


async def test_times_that_could_not_start_do_not_pile_up():
    await serve(
        intake := Notebook("waiting"), "* * * * *", "2027-01-04 09:59:30", "2027-01-04 10:02"
    )
    assert intake.skipped == ["2027-01-04 10:00:00 CET", "2027-01-04 10:01:00 CET"]


async def test_a_clock_that_was_a_year_ahead_does_not_mute_the_schedule():
    await serve(intake := Notebook(), "0 9 * * *", "2028-01-04 10:00", "2028-01-04 10:01")
    assert len(await serve(intake, "0 9 * * *", "2027-01-04 08:58", "2027-01-04 09:02")) == 1


async def settled(folder, intake):
    """Polls until a file that is not changing would have been taken."""
    for _ in range(3):
        await folder.poll(intake)
        await asyncio.sleep(0.02)
    return intake.offered


@pytest.fixture
def folder(project):
    return Folder("inbox", project.folder, 0.01)


async def test_temporary_and_hidden_files_are_ignored(project, folder):
    for name in ("a.pdf.crdownload", "a.PART", "a.tmp", "a.txt~", "~$a.xlsx", ".a", ".git/a.txt"):
        project.write(name, "clutter")
    project.write("empty.txt", "")
    project.write("deep/er/line\nbreak.txt", "wanted")
    assert await settled(folder, Notebook()) == [b"wanted"]


@pytest.mark.parametrize("lock", ["~$bills.csv", ".~lock.bills.csv#", "bills.csv.part"])
async def test_a_file_waits_for_its_lock_to_go(project, folder, lock):
    project.write("bills.csv", "rows")
    held = project.write(lock, "")
    assert await settled(folder, intake := Notebook()) == []
    held.unlink()
    assert await settled(folder, intake) == [b"rows"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who has a file open")
async def test_a_download_that_stalls_is_taken_only_once_it_is_closed(project, folder):
    with (project.folder / "pay.csv").open("wb", buffering=0) as file:
        file.write(b"amount\n10")
        assert await settled(folder, intake := Notebook()) == []
        file.write(b"00\n")
    assert await settled(folder, intake) == [b"amount\n1000\n"]


async def test_a_pdf_waits_for_its_ending(project, folder):
    project.write("scan.pdf", "%PDF-1.4 one page")
    assert await settled(folder, intake := Notebook()) == []
    whole = project.write("scan.pdf", "%PDF-1.4 two pages %%EOF").read_bytes()
    assert await settled(folder, intake) == [whole]


async def test_a_restart_reads_only_what_has_changed(project, folder):
    project.write("old.txt", "old")
    project.write("export.csv", "Monday")
    assert len(await settled(folder, intake := Notebook())) == 2
    project.write("export.csv", "Friday")
    assert (await settled(Folder("inbox", project.folder, 0.01), intake))[2:] == [b"Friday"]
    assert len(intake.stored) == 2


def test_a_file_that_has_been_read_is_freed_without_a_collection(project):
    table = open_table(project.write("a.txt", "hello"), {"type": "object"})
    assert len(list(table)) == 1
    seen = weakref.ref(table)
    del table
    assert seen() is None
