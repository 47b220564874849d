"""How well and how fast PDFs and scans are read, and the memory that a folder of documents takes.

`scans` counts the expected values that stand in the text of photographed receipts. `printed` turns
invoices into pictures, and compares OCR's words with the PDFs' own. `speed` reads 200-page PDFs
beside pypdf. `memory` runs a workflow over 200 and 2,000 documents.
"""

import json
import random
import re
import subprocess
import sys
import time
from collections import Counter
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import pypdf
import pypdfium2
from reportlab.pdfgen.canvas import Canvas

from benchmarks.common import parser_for, read_rows, table
from lattice.documents import read_document
from lattice.text.visible import visible

GOODS = ["oak", "desk", "lamp", "with", "brass", "fittings", "delivered", "and", "assembled"]
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def squeezed(text: str) -> str:
    return re.sub(r"[\s|]", "", text).casefold()


def scans(data: Path) -> str:
    expected = {row["id"]: row["expected"] for row in read_rows(data / "sroie/train.jsonl")}
    paths = sorted((data / "sroie/scans").iterdir())
    pypdfium2.PdfDocument(drawn(1, False))[0].render(0.5).to_pil().save(first := BytesIO(), "PNG")
    read_document("loading the models", first.getvalue())
    found, wall, cpu = [], time.perf_counter(), time.process_time()
    for path in paths:
        text = squeezed(visible(read_document(path.name, path.read_bytes()).text).text)
        found += [squeezed(value) in text for value in expected[path.stem].values()]
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    row = [f"{sum(found)} of {len(found)}", f"{wall / len(paths):.1f}", f"{cpu / len(paths):.1f}"]
    return table(["values in the text", "seconds a page", "CPU seconds a page"], [row])


def printed(data: Path) -> str:
    found, wanted, cpu = Counter(), Counter(), time.process_time()
    paths = sorted((data / "invoices/printed").iterdir())[::3]
    for path, degrees in zip(paths, [0, 90, 180, 270, 2] * len(paths), strict=False):
        source, page, scan = pypdfium2.PdfDocument(path), pypdfium2.PdfDocument.new(), BytesIO()
        page.import_pages(source, [len(source) - 1])
        page.save(original := BytesIO())
        picture = page[0].render(200 / 72).to_pil()
        picture.rotate(degrees, 3, expand=True, fillcolor="white").save(scan, "JPEG")
        texts = [read_document(path.name, file.getvalue()).text for file in (original, scan)]
        for kind, pattern in {"words": r"[^\s|]+", "amounts": r"-?\d[\d.]*,\d+"}.items():
            own, read = (Counter(re.findall(pattern, text)) for text in texts)
            found[kind] += (own & read).total()
            wanted[kind] += own.total()
    row = [f"{found[kind]} of {wanted[kind]}" for kind in wanted]
    row.append(f"{(time.process_time() - cpu) / len(paths):.1f}")
    return table([*wanted, "CPU seconds a page"], [row])


def drawn(pages: int, is_table: bool, seed: int = 0) -> bytes:
    chance, file = random.Random(seed), BytesIO()
    canvas = Canvas(file)
    for _ in range(pages):
        canvas.setFont("Helvetica", 9)
        for y in range(790, 60, -15):
            if not is_table:
                canvas.drawString(50, y, " ".join(chance.choices(GOODS, k=14)))
                continue
            canvas.drawString(50, y, " ".join(chance.choices(GOODS, k=3)))
            for x in (300, 380, 460, 540):
                canvas.drawRightString(x, y, f"{chance.uniform(1, 9999):,.2f}")
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def invoices_joined(data: Path) -> bytes:
    joined, file = pypdfium2.PdfDocument.new(), BytesIO()
    for path in sorted((data / "invoices/printed").iterdir()) * 200:
        source = pypdfium2.PdfDocument(path)
        joined.import_pages(source, list(range(len(source)))[: 200 - len(joined)])
        if len(joined) == 200:
            break
    joined.save(file)
    return file.getvalue()


def speed(data: Path) -> str:
    def by_pypdf(pdf: bytes) -> None:
        for page in pypdf.PdfReader(BytesIO(pdf)).pages:
            page.extract_text(extraction_mode="layout")

    def least_cpu(read, pdf: bytes) -> str:
        times = []
        for _ in range(3):
            start = time.process_time()
            read(pdf)
            times.append(time.process_time() - start)
        return f"{min(times):.2f}"

    pdfs = {
        "invoices": invoices_joined(data),
        "tables": drawn(200, True),
        "prose": drawn(200, False),
    }
    readers = (lambda pdf: read_document("a", pdf), by_pypdf)
    rows = [[name, *(least_cpu(read, pdf) for read in readers)] for name, pdf in pdfs.items()]
    return table(["200 pages of", "Lattice, CPU seconds", "pypdf"], rows)


def memory(_: Path) -> str:
    workflow = {
        "lattice": 1,
        "name": "names",
        "input": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "text": {"type": "string"}},
            "required": ["name", "text"],
        },
        "nodes": {"keep": {"op": "PACK", "value": "$in.name", "out": "$vars.name"}},
        "output": "$vars.name",
    }
    rows = []
    for count in (200, 2000):
        with TemporaryDirectory() as scratch:
            Path(scratch, "names.json").write_text(json.dumps(workflow))
            Path(scratch, "in").mkdir()
            for number in range(count):
                Path(scratch, f"in/{number}.pdf").write_bytes(drawn(2, False, number))
            run = [Path(sys.executable).with_name("lattice"), "run", "names.json", "--input", "in"]
            peak = subprocess.check_output(
                [sys.executable, "-c", PEAK, *run, "--out", "o.csv"], cwd=scratch
            )
            rows.append([count, int(peak)])
    return table(["two-page PDFs", "peak MB"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scans, printed, speed, memory)}
    parser = parser_for(__doc__, data=True)
    parser.add_argument("--only", choices=parts, help="one part, in place of all")
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        print(parts[name](options.data), end="\n\n", flush=True)
