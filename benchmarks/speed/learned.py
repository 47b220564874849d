"""A batch on the learned tier, journal on, beside the bare embedder on the same rows."""

import csv
import json
import sys
from collections import Counter
from pathlib import Path

from benchmarks.speed.measuring import LATTICE, median, time_command
from benchmarks.speed.table import Line, faster

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
EXAMPLES_A_LABEL = 10
BATCH = 32


def embed_alone(path):
    """Embed as sentence-transformers does: sorted by length, in batches, mean-pooled."""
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
    node["min_confidence"] = 0  # As the peer does, it answers every row.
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


def learned_batch(data: Path, rows: int, rounds: int, folder: Path) -> list[Line]:
    from huggingface_hub import hf_hub_download

    for name in ("tokenizer.json", "onnx/model.onnx"):  # The bare embedder reads the hub's cache.
        hf_hub_download(EMBEDDER, name)
    write_project(data, folder, rows)
    ours = [*LATTICE, "run", "workflow.json", "--input", "rows.csv", "--out", "results.csv"]
    bare = [sys.executable, "-m", __name__, str(folder / "rows.csv")]
    root = Path(__file__).parents[2]
    time_command([*ours, "--limit", "1"], folder)  # Downloads, and fits the head.
    turns = [(time_command(ours, folder), time_command(bare, root)) for _ in range(rounds)]
    batch, embedder = (median(list(each)) for each in zip(*turns, strict=True))
    return [faster("`lattice run`", batch, embedder), faster("bare embedder", embedder, embedder)]


if __name__ == "__main__":
    embed_alone(sys.argv[1])
