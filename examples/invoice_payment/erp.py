"""A stand-in for an ERP. It serves orders.json, and writes what is posted to ledger.jsonl.

python erp.py [PORT]
"""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, Header, HTTPException

ORDERS = json.loads(Path(__file__).with_name("orders.json").read_text("utf-8"))
LEDGER = Path(__file__).with_name("ledger.jsonl")

app = FastAPI()


@app.get("/orders/{number}")
async def find_order(number: str) -> dict[str, Any]:
    if number not in ORDERS:
        raise HTTPException(404, "no such order")
    return ORDERS[number]


@app.post("/invoices")
async def post_invoice(
    invoice: dict[str, Any], idempotency_key: Annotated[str, Header()]
) -> dict[str, Any]:
    """A request that repeats a key gets the first one's entry."""
    with LEDGER.open("a+", encoding="utf-8") as ledger:
        ledger.seek(0)
        entries = {entry["key"]: entry for entry in map(json.loads, ledger)}
        if idempotency_key not in entries:
            entry = {"entry": f"E-{len(entries) + 1}", **invoice, "key": idempotency_key}
            print(json.dumps(entries.setdefault(idempotency_key, entry)), file=ledger)
    return {"entry": entries[idempotency_key]["entry"]}


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]) if sys.argv[1:] else 8765)
