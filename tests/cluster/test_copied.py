"""Workers finish what a laptop began, once its journal is copied."""

import asyncio
import shutil
from contextlib import aclosing

import pytest

from lattice import Runtime, Workflow

pytestmark = pytest.mark.cluster


async def begin(laptop):
    async with Runtime(laptop.folder / "lattice.toml") as runtime:
        await runtime.run(Workflow.load(laptop.folder / "ask.yaml"), {"n": 99})
        rows = laptop.write("rows.csv", "n\n" + "".join(f"{n}\n" for n in range(12)))
        batch = runtime.batch(Workflow.load(laptop.folder / "pay.yaml"), rows, concurrency=1)
        async with aclosing(batch):
            await anext(batch)


def test_a_waiting_run_and_half_a_batch_are_finished(rig):
    laptop = rig.machine("laptop", has_model=False)
    settings = (laptop.folder / "lattice.toml").read_text()
    laptop.write("lattice.toml", settings[settings.index("[tools]") : settings.index("[cluster]")])
    asyncio.run(begin(laptop))
    shutil.rmtree(laptop.folder)
    copied = rig.project.lattice("copy-journal", "--json").line
    assert copied["unfinished_batches"] == 1

    rig.worker()
    rig.wait_for("completed", 12)
    request = rig.project.lattice("inbox", "--json").line["request_id"]
    assert rig.project.lattice("answer", request, "yes", "--json").line["output"] == "receipt 99"
    assert rig.payments() == dict.fromkeys([*range(12), 99], 1)
