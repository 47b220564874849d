"""How well the invoice example reads PDF files that it has not seen.

    python -m benchmarks.invoices

Every sixth invoice has a subtotal that is not the sum of its lines, and must be rejected. Finished
rows are kept under benchmarks/runs/, so the same command goes on where `--seconds` stopped it.
"""

import asyncio
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from ruamel.yaml import YAML

from benchmarks.common import RUNS, KeptRows, add_time_limit, parser_for, table
from benchmarks.invoices.files import LAYOUTS, draw, invent
from benchmarks.metered import MeteredModel, one_node
from lattice import Runtime
from lattice.tables import open_table
from lattice.util.cache import cache_key

EXAMPLE = Path(__file__).parents[2] / "examples" / "invoice_payment" / "workflow.yaml"
FIRST_SEED = 1000
"""The example was developed on lower seeds, in the first three layouts."""


async def measure(runtime: Runtime, model: MeteredModel, folder: Path, row: int) -> dict[str, Any]:
    invoice, layout = invent(FIRST_SEED + row), LAYOUTS[-1 - row % len(LAYOUTS)]
    invoice = replace(invoice, overcharge=1000 * (row % 6 == 5))
    draw(invoice, layout, folder / "invoice.pdf")
    (document,) = open_table(folder / "invoice.pdf", {})
    node = YAML(typ="safe").load(EXAMPLE)["nodes"]["read"]
    model.spent = Counter()
    run = await runtime.run(one_node(node, folder), {"text": document.value["text"], "tools": []})
    answer = run.output["answer"] if run.output else run.candidate
    if run.status != "completed":
        ending = "rejected"
    elif answer != invoice.expected():
        ending = "accepted but wrong"
    else:
        ending = "right after a repair" if run.repairs else "right at once"
    group = "wrong sums" if invoice.overcharge else layout
    return {"group": group, "ending": ending, "answer": answer} | model.spent


def report(rows: list[dict[str, Any]]) -> str:
    endings = ["right at once", "right after a repair", "rejected", "accepted but wrong"]
    lines = [
        [
            name,
            len(group),
            *(sum(row["ending"] == ending for row in group) for ending in endings),
            f"{fmean(row['cpu_seconds'] for row in group):.0f}",
        ]
        for name in (*LAYOUTS, "wrong sums")
        if (group := [row for row in rows if row["group"] == name])
    ]
    return table(["layout", "invoices", *endings, "CPU s"], lines)


async def main() -> None:
    parser = parser_for(__doc__, model=True)
    parser.add_argument("--rows", type=int, default=18)
    add_time_limit(parser)
    options = parser.parse_args()
    folder = RUNS / f"invoices-{cache_key(options.model)}"
    kept = KeptRows(folder / "rows.jsonl")
    deadline = time.monotonic() + options.seconds
    model = MeteredModel(options.model)
    async with Runtime(models={"SMALL_EXEC": model}, journal=":memory:") as runtime:
        while len(kept.rows) < options.rows and time.monotonic() < deadline:
            kept.add(await measure(runtime, model, folder, len(kept.rows)))
    await model.aclose()
    print(report(kept.rows[: options.rows]))


if __name__ == "__main__":
    asyncio.run(main())
