"""Field-only repair beside asking for the whole answer again, when `checks` fail.

    python -m benchmarks.repair

The model reads generated invoices. Where its first answer passes the checks, a wrong number from
the same invoice is planted in it. Both methods then get that answer, the same complaint, the same
decoder and one more call. Finished rows are kept under benchmarks/runs/.
"""

import argparse
import asyncio
import json
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.ladder_lattice import MeteredModel, one_node
from benchmarks.ladder_report import COSTS, table
from benchmarks.ladder_tasks import read_rows
from lattice import Runtime
from lattice.contracts.models import Message, ModelReply, ModelRequest
from lattice.models.local import DEFAULT_MODEL
from lattice.models.local.files import digest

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
    """Its text, the right answer, and a plausible mistake."""
    chance = random.Random(seed)
    tax, old = chance.randrange(2_000, 60_000), chance.randrange(5_000, 90_000)
    cents = {"net": 5 * tax, "tax": tax, "total": 6 * tax, "old": old, "owed": 6 * tax + old}
    shown = {name: f"{amount / 100:,.2f}" for name, amount in cents.items()}
    names = {"supplier": chance.choice(SUPPLIERS), "number": f"INV-{chance.randrange(1000, 9999)}"}
    day = chance.randrange(1, 29)
    text = LAYOUTS[seed % len(LAYOUTS)].format(day=day, **names, **shown)
    amounts = {name: cents[name] / 100 for name in ("net", "tax", "total")}
    mistake = chance.choice([{"total": shown["owed"]}, {"net": shown["old"]}])
    return text, names | {"date": f"2025-05-{day:02}"} | amounts, mistake


class Experiment(MeteredModel):
    """Plays a given first answer, and can turn the repair after it into a whole re-ask."""

    first: ModelReply | None = None
    request: ModelRequest | None = None
    second: ModelReply | None = None
    whole = False

    async def complete(self, request: ModelRequest) -> ModelReply:
        if self.request is None:
            self.request = request
            self.first = self.first or await super().complete(request)
            return self.first
        if self.whole:
            asked = self.request.messages
            complaint = request.messages[-1].content.removeprefix(asked[-1].content).strip()
            complaint = complaint.rpartition("\n")[0] + "\nGive the whole answer again."
            history = (Message("assistant", self.first.text), Message("user", complaint))
            request = replace(self.request, messages=(*asked, *history))
        self.second = await super().complete(request)
        return self.second


async def measure(runtime: Runtime, model: Experiment, folder: Path, seed: int) -> dict[str, Any]:
    text, expected, mistake = invoice(seed)

    async def attempt(first: ModelReply | None, repairs: int = 1, whole: bool = False) -> Any:
        model.first, model.request, model.whole, model.spent = first, None, whole, Counter()
        workflow = one_node(NODE | {"repairs": repairs}, folder)
        run = await runtime.run(workflow, {"text": text, "tools": []})
        valid = run.status == "completed"
        return {"valid": valid, "right": valid and run.output["answer"] == expected} | model.spent

    row = {"seed": seed, "first": await attempt(None, repairs=0)}
    failing = model.first
    if row["first"]["valid"]:
        failing = replace(failing, text=json.dumps(json.loads(failing.text) | mistake))
    row["field-only repair"] = await attempt(failing)
    again = await attempt(failing, whole=True)
    # The runtime would keep only the broken fields of that reply, so it is judged on its own.
    judged = await attempt(model.second, repairs=0)
    return row | {"whole re-ask": again | judged}


def report(rows: list[dict[str, Any]]) -> str:
    groups = {
        "the model's own": [row for row in rows if not row["first"]["valid"]],
        "planted": [row for row in rows if row["first"]["valid"]],
    }
    lines = [
        [
            origin,
            method,
            len(group),
            *(sum(row[method][outcome] for row in group) for outcome in ("valid", "right")),
            *(f"{fmean(row[method][cost] for row in group):.0f}" for cost in COSTS),
        ]
        for origin, group in groups.items()
        for method in ("field-only repair", "whole re-ask")
        if group
    ]
    head = ["mistakes", "method", "failures", "pass the checks", "wholly right"]
    return table([*head, "tokens in", "tokens out", "s", "CPU s"], lines)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=DEFAULT_MODEL, help="what follows `local:`")
    parser.add_argument("--rows", type=int, default=12)
    options = parser.parse_args()
    folder = Path(__file__).parent / "runs" / f"repair-{digest(options.model)}"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "rows.jsonl"
    path.touch()
    rows = list(read_rows(path))
    model = Experiment(options.model)
    async with Runtime(models={"SMALL_EXEC": model}, journal=":memory:") as runtime:
        for seed in range(len(rows), options.rows):
            rows.append(await measure(runtime, model, folder, seed))
            with path.open("a", encoding="utf-8") as lines:
                print(json.dumps(rows[-1]), file=lines)
    await model.aclose()
    print(report(rows[: options.rows]))


if __name__ == "__main__":
    asyncio.run(main())
