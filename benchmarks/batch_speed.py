"""A batch on the learned tier, journal on, beside the bare embedder on the same rows.

    python benchmarks/batch_speed.py DATA [--rows 10000] [--pairs 3]

DATA holds banking77/. Each side is a whole process, and they take turns.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
EXAMPLES_A_LABEL = 10
BATCH = 32


def embed_alone(path):
    """As sentence-transformers does it: sorted by length, in batches, mean-pooled."""
    import numpy as np
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    def cached(name):
        return hf_hub_download(EMBEDDER, name, local_files_only=True)

    tokenizer = Tokenizer.from_file(cached("tokenizer.json"))
    tokenizer.enable_padding()
    session = onnxruntime.InferenceSession(cached("onnx/model.onnx"))
    with Path(path).open(newline="", encoding="utf-8") as file:
        texts = sorted((row["text"] for row in csv.DictReader(file)), key=len)
    vectors = []
    for start in range(0, len(texts), BATCH):
        encoded = tokenizer.encode_batch(texts[start : start + BATCH])
        ids = np.array([each.ids for each in encoded])
        mask = np.array([each.attention_mask for each in encoded])
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
        sums = (session.run(None, feed)[0] * mask[..., None]).sum(axis=1)
        vectors.extend(sums / np.linalg.norm(sums, axis=1, keepdims=True))
    assert len(vectors) == len(texts)


def write_project(data, folder, count):
    def rows(split):
        return map(json.loads, (data / "banking77" / f"{split}.jsonl").read_text().splitlines())

    seen, examples, texts = Counter(), [], []
    for row in rows("train"):
        text, label = row["input"]["text"], row["expected"]["label"]
        seen[label] += 1
        if seen[label] <= EXAMPLES_A_LABEL:
            examples.append(json.dumps({"input": text, "expected": label}))
        else:
            texts.append(text)
    texts += [row["input"]["text"] for row in rows("test")]
    node = {"op": "LLM_CLASSIFY", "input": "$in.text", "labels": sorted(seen), "out": "$vars.label"}
    workflow = {
        "lattice": 1,
        "name": "intents",
        "input": {
            "type": "object",
            "required": ["text"],
            "properties": {"text": {"type": "string"}},
        },
        "nodes": {"intent": node | {"examples": "examples.jsonl"}},
        "output": {"label": "$vars.label"},
    }
    (folder / "workflow.json").write_text(json.dumps(workflow))
    (folder / "examples.jsonl").write_text("\n".join(examples))
    with (folder / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], *([text] for text in texts[:count])])


def timed(command, folder):
    """Wall seconds, CPU seconds and peak megabytes."""
    with tempfile.TemporaryDirectory(dir=folder) as home:
        began, env = time.perf_counter(), os.environ | {"LATTICE_HOME": home}
        child = subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"{' '.join(command)} failed")
        return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--pairs", type=int, default=3)
    parser.add_argument("--bare", action="store_true", help="embed the CSV file DATA, and no more")
    options = parser.parse_args()
    if options.bare:
        return embed_alone(options.data)
    lattice = [sys.executable, "-m", "lattice.cli", "run", "workflow.json", "--input", "rows.csv"]
    sides = {
        "lattice run": [*lattice, "--out", "results.csv"],
        "bare embedder": [sys.executable, str(Path(__file__).resolve()), "rows.csv", "--bare"],
    }
    with tempfile.TemporaryDirectory() as name:
        write_project(options.data, folder := Path(name), options.rows)
        timed([*sides["lattice run"], "--limit", "1"], folder)  # Downloads, and fits the head.
        pairs = [[timed(each, folder) for each in sides.values()] for _ in range(options.pairs)]
    print("| | wall, s | CPU, s | peak, MB |\n|---|---|---|---|")
    for side, runs in zip(sides, zip(*pairs, strict=True), strict=True):
        wall, cpu, peak = map(statistics.median, zip(*runs, strict=True))
        print(f"| {side} | {wall:.1f} | {cpu:.1f} | {peak:.0f} |")
    print("Ratios of wall time:", ", ".join(f"{ours[0] / bare[0]:.2f}" for ours, bare in pairs))
    return None


if __name__ == "__main__":
    main()
