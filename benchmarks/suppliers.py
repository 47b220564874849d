"""LLM_CHOOSE among thousands of generated suppliers, by the ranker alone, through `lattice run`.

    python -m benchmarks.suppliers [--suppliers 5000] [--rows 40]

Names are put together from short lists, so each has many lookalikes. No language model is called:
the step has `learned: true`, and what the ranker is unsure of stays unsure.
"""

import json
import random
import resource
import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import parser_for, table
from tests.support import COMMAND

STARTS = "Al Bran Cor Dun El Fal Gar Hal Ister Jor Kel Lind Mül Nor Os Pen Ros Stein Tor Wes"
ENDS = "berg by dahl field ford gate hof ley mann mere ner sen ström ton wick"
TRADES = "Steel Logistics Foods Printing Textiles Software Plastics Electrical Catering Timber"
FORMS = "Ltd", "GmbH", "B.V.", "& Co.", "Inc."
TOWNS = "Leeds", "Graz", "Ghent", "Porto", "Lyon", "Malmö"


def suppliers(count: int) -> list[dict]:
    chance, names = random.Random(0), {}
    while len(names) < count:
        stems = [chance.choice(STARTS.split()) + chance.choice(ENDS.split()) for _ in range(2)]
        name = f"{' '.join(stems[: chance.choice([1, 1, 2])])} {chance.choice(TRADES.split())}"
        names.setdefault(name, f"{name} {chance.choice(FORMS)}")
    return [
        {"id": f"S-{number:05}", "name": name, "town": chance.choice(TOWNS)}
        for number, name in enumerate(names.values())
    ]


def with_typo(name: str, chance: random.Random) -> str:
    at = chance.choice([at for at in range(2, len(name) - 8) if name[at - 1 : at + 2].isalpha()])
    return name[:at] + name[at + 1 :]


def without_form(name: str) -> str:
    return next(name.removesuffix(f" {form}") for form in FORMS if name.endswith(form))


def invoice(name: str) -> str:
    return f"Invoice 2291\n{name}\n14 Mill Road\n\n3 pallets, delivered on 2 May\nTotal 1,240.00"


WAYS = {
    "verbatim, in an invoice": lambda name, _: invoice(name),
    "a bank's capitals, without the legal form": lambda name, _: (
        f"SEPA {without_form(name).upper().replace('Ü', 'UE').replace('Ö', 'OE')} REF 88213"
    ),
    "a letter missing": lambda name, chance: invoice(with_typo(name, chance)),
    "a lookalike that is not in the list": lambda name, _: invoice(name),
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--suppliers", type=int, default=5000)
    parser.add_argument("--rows", type=int, default=40)
    options, chance = parser.parse_args(), random.Random(1)
    known = suppliers(options.suppliers + options.rows)
    listed, absent = known[: options.suppliers], known[options.suppliers :]
    node = {"op": "LLM_CHOOSE", "input": "$in.text", "from": "$in.items", "allow_none": True}
    node |= {"learned": True, "out": "$vars.chosen"}
    flow = {
        "lattice": 1,
        "name": "bench",
        "nodes": {"n": node},
        "output": "$vars.chosen.id ?? null",
    }
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "flow.json").write_text(json.dumps(flow), "utf-8")
        for way, write in WAYS.items():
            meant = absent if "not in the list" in way else chance.sample(listed, options.rows)
            rows = [{"text": write(each["name"], chance), "items": listed} for each in meant]
            Path(folder, "rows.json").write_text(json.dumps(rows), "utf-8")
            command = [*COMMAND, "run", "flow.json", "--input", "rows.json", "--json"]
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
            seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
            if not done.stdout:
                raise SystemExit(done.stderr)
            runs = zip(map(json.loads, done.stdout.splitlines()), meant, strict=True)
            hits = [
                run["output"] == (None if meant is absent else each["id"])
                for run, each in runs
                if run["status"] == "completed"
            ]
            counts = sum(hits), len(hits) - sum(hits), len(rows) - len(hits)
            lines.append([way, *counts, f"{seconds:.1f}"])
    print(table(["the name is", "right", "wrong yet completed", "unsure", "CPU s"], lines))


if __name__ == "__main__":
    main()
