"""Whether a model mends a failed sum: by reading one number again, and by being told what failed.

    python -m benchmarks.repair

A wrong number from the same invoice is planted in a right answer, and each method gets one call.
Finished rows are kept under benchmarks/runs/.
"""

import asyncio
import json
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks.common import RUNS, KeptRows, parser_for, table
from benchmarks.metered import MeteredModel, one_node
from lattice import Runtime
from lattice.contracts.models import ModelProfile, ModelReply, ModelRequest
from lattice.util.cache import cache_key

FIELDS = {
    "supplier": {"type": "string", "description": "who issued the invoice"},
    "number": {"type": "string", "description": "the invoice's number"},
    "date": {"type": "string", "format": "date", "description": "when it was issued"},
    "net": {"type": "number", "description": "this invoice's amount before tax"},
    "tax": {"type": "number", "description": "the amount of tax"},
    "total": {"type": "number", "description": "this invoice's amount with tax"},
}
NODE = {
    "op": "LLM_EXTRACT",
    "instruction": "Read the invoice.",
    "schema": {"type": "object", "properties": FIELDS, "required": list(FIELDS)},
    "quote": list(FIELDS),
    "checks": ["$out.net + $out.tax == $out.total"],
    "repairs": 1,
}
METHODS = {"reading again": True, "told what failed": False}
SUPPLIERS = ["Harbour Paper Ltd", "Northfield Tools", "Bluegate Catering", "Ridge & Vale Print"]
LAYOUTS = [
    "{supplier}\nInvoice {number}, {day} May 2025\nSubtotal {net}\nVAT 20% {tax}\nTotal {total}\n"
    "Previous balance {old}\nAmount to pay {owed}",
    "Account balance: {owed}, of which {old} is overdue.\n{supplier} bills you {total} under "
    "{number} of {day} May 2025: goods {net}, VAT {tax}.",
    "From: {supplier}\nRef: {number}\nDate: {day} May 2025\nBrought forward {old}\nGoods {net}\n"
    "Tax {tax}\nThis invoice {total}\nTotal due {owed}",
]


def invoice(seed: int) -> tuple[str, dict[str, Any], dict[str, str]]:
    """Make an invoice's text, its right answer, and a reply with a plausible mistake."""
    chance = random.Random(seed)
    tax, old = chance.randrange(2_000, 60_000), chance.randrange(5_000, 90_000)
    cents = {"net": 5 * tax, "tax": tax, "total": 6 * tax, "old": old, "owed": 6 * tax + old}
    shown = {name: f"{amount / 100:,.2f}" for name, amount in cents.items()}
    names = {"supplier": chance.choice(SUPPLIERS), "number": f"INV-{chance.randrange(1000, 9999)}"}
    day = chance.randrange(1, 29)
    text = LAYOUTS[seed % len(LAYOUTS)].format(day=day, **names, **shown)
    amounts = {name: cents[name] / 100 for name in ("net", "tax", "total")}
    mistake = chance.choice([{"total": shown["owed"]}, {"net": shown["old"]}])
    reply = names | {"date": f"{day} May 2025"} | {name: shown[name] for name in amounts}
    return text, names | {"date": f"2025-05-{day:02}"} | amounts, reply | mistake


class Experiment(MeteredModel):
    """Plays a given first answer. One that is not embedded is told what failed."""

    first: ModelReply | None = None
    is_embedded = True

    @property
    def profile(self) -> ModelProfile:
        return replace(super().profile, is_embedded=self.is_embedded)

    async def complete(self, request: ModelRequest) -> ModelReply:
        first, self.first = self.first, None
        return first or await super().complete(request)


async def measure(model: Experiment, folder: Path, seed: int) -> dict[str, Any]:
    text, expected, mistaken = invoice(seed)
    row = {}
    for method, is_embedded in METHODS.items():
        model.first = ModelReply(json.dumps(mistaken), confidence=1)
        model.is_embedded, model.spent = is_embedded, Counter()
        # Without `aclose`, so that the model stays loaded from one runtime to the next.
        borrowed = SimpleNamespace(
            profile=model.profile, prepare=model.prepare, complete=model.complete
        )
        async with Runtime(models={"SMALL_EXEC": borrowed}, journal=":memory:") as runtime:
            run = await runtime.run(one_node(NODE, folder), {"text": text, "tools": []})
        valid = run.status == "completed"
        right = valid and run.output["answer"] == expected
        row[method] = {"valid": valid, "right": right} | model.spent
    return row


def report(rows: list[dict[str, Any]]) -> str:
    lines = [
        [
            method,
            len(rows),
            *(sum(row[method][outcome] for row in rows) for outcome in ("valid", "right")),
        ]
        for method in METHODS
    ]
    return table(["method", "mistakes", "pass the checks", "wholly right"], lines)


async def main() -> None:
    parser = parser_for(__doc__, model=True)
    parser.add_argument("--rows", type=int, default=12)
    options = parser.parse_args()
    folder = RUNS / f"sums-{cache_key(options.model)}"
    kept = KeptRows(folder / "rows.jsonl")
    model = Experiment(options.model)
    for seed in range(len(kept.rows), options.rows):
        kept.add(await measure(model, folder, seed))
    await model.aclose()
    print(report(kept.rows[: options.rows]))


if __name__ == "__main__":
    asyncio.run(main())
