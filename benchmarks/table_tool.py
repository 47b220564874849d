"""The `table` tool among generated suppliers: how often it is sure and right, and its CPU time.

    python -m benchmarks.table_tool [--suppliers 5000 100000] [--rows 200]

The names are those of `benchmarks.suppliers`, so each has many lookalikes. The peer is RapidFuzz's
`extractOne` with `WRatio`, trusted from a score of 90, as a hand-written tool would use it.
"""

import asyncio
import csv
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from rapidfuzz import process, utils

from benchmarks.common import parser_for, table
from benchmarks.suppliers import invoice, suppliers, with_typo, without_form
from lattice import Runtime, Workflow

TOOL = 'tools.supplier = { table = "suppliers.csv", keys = "iban", names = "name" }'
FLOW = """
lattice: 1
name: bench
nodes: {find: {op: TOOL_CALL, tool: supplier, args: $in, out: $vars.found}}
output: $vars.found
"""
PEER_ROWS = 20


def capitals(name: str) -> str:
    return without_form(name).upper().replace("Ü", "UE").replace("Ö", "OE")


def wrong_digit(iban: str, chance: random.Random) -> str:
    at = chance.randrange(4, len(iban))
    return iban[:at] + str((int(iban[at]) + 1) % 10) + iban[at + 1 :]


WAYS = {
    "the IBAN": lambda row, _: {"iban": row["iban"]},
    "the name": lambda row, _: {"name": row["name"]},
    "capitals, without the legal form": lambda row, _: {"name": capitals(row["name"])},
    "the name in an invoice's text": lambda row, _: {"name": invoice(row["name"])},
    "a letter missing": lambda row, chance: {"name": with_typo(row["name"], chance)},
    "a letter missing, and the IBAN": lambda row, chance: {
        "name": with_typo(row["name"], chance),
        "iban": row["iban"],
    },
    "not listed: a lookalike's name": lambda row, _: {"name": row["name"]},
    "not listed: a wrong digit": lambda row, chance: {"iban": wrong_digit(row["iban"], chance)},
}


async def measure(folder: Path, count: int, rows: int) -> None:
    chance, known = random.Random(2), suppliers(count + rows)
    for each in known:
        each["iban"] = f"DE{chance.randrange(10**20):020}"
    listed, absent = known[:count], known[count:]
    with (folder / "suppliers.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(listed[0]))
        writer.writeheader()
        writer.writerows(listed)
    (folder / "lattice.toml").write_text(TOOL, "utf-8")
    (folder / "flow.yaml").write_text(FLOW, "utf-8")
    flow, lines = Workflow.load(folder / "flow.yaml"), []
    names = [utils.default_process(each["name"]) for each in listed]
    async with Runtime(folder / "lattice.toml") as rt:
        for way, write in WAYS.items():
            meant = absent if "lookalike" in way else chance.sample(listed, rows)
            given, seen, times = [write(each, chance) for each in meant], Counter(), []
            for row, args in zip(meant, given, strict=True):
                began = time.process_time()
                found = (await rt.run(flow, args)).output
                times.append(time.process_time() - began)
                is_listed = not way.startswith("not listed")
                if found["row"]:
                    seen["right" if is_listed and found["row"]["id"] == row["id"] else "wrong"] += 1
                else:
                    seen[found["match"]] += 1
                    seen["first"] += [c["id"] for c in found["candidates"][:1]] == [row["id"]]
            counts = [seen[each] for each in ("right", "wrong", "unsure", "first", "none")]
            usual = f"{1000 * sorted(times)[rows // 2]:.1f}"
            lines.append([way, *counts, f"{max(times):.1f}", usual, peer(given, meant, names)])
    heads = ["right", "wrong", "unsure", "with it first", "none", "slowest s", "median ms"]
    print(table([f"{count:,} suppliers, given", *heads, "peer: wrong, ms"], lines), end="\n\n")


def peer(given: list[dict], meant: list[dict], names: list[str]) -> str:
    if "iban" in given[0]:
        return ""
    began, wrong = time.process_time(), 0
    for args, row in zip(given[:PEER_ROWS], meant, strict=False):
        best = process.extractOne(utils.default_process(args["name"]), names, score_cutoff=90)
        wrong += bool(best) and best[0] != utils.default_process(row["name"])
    return f"{wrong} of {PEER_ROWS}, {1000 * (time.process_time() - began) / PEER_ROWS:.0f}"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--suppliers", type=int, nargs="+", default=[5000, 100_000])
    parser.add_argument("--rows", type=int, default=200)
    options = parser.parse_args()
    for count in options.suppliers:
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(measure(Path(folder), count, options.rows))


if __name__ == "__main__":
    main()
