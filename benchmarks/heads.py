"""Time and memory to fit a classifier as its examples grow, beside the embedder alone.

    python -m benchmarks.heads DATA [--sizes 5000 50000] [--threads N]

DATA holds banking77/ and clinc150/. Their train rows, 228 labels in all, are used once as they are
and then again behind a greeting, until there are enough. Each size starts with an empty cache.
"""

import asyncio
import itertools
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import parser_for, read_rows
from lattice.contracts.heads import Query, TrainingExample, TrainingSet
from lattice.heads import LearnedTier
from lattice.heads.encoder import Encoder
from lattice.lir.nodes import Label

QUERIES, ADDED = 1000, 50
GREETINGS = ("", "Hello, ", "Good morning. ", "Quick question: ")


def rows_of(data):
    rows = [
        (row["input"]["text"], f"{row['expected']['label']} {number}")
        for number, name in enumerate(("banking77", "clinc150"))
        for row in read_rows(data / name / "train.jsonl")
    ]
    random.Random(0).shuffle(rows)
    return rows


class Stopwatch:
    """Counts the processor time that is spent inside the embedder."""

    def __init__(self):
        self.embedding, embed = 0.0, Encoder.embed

        def timed(encoder, texts):
            start = time.process_time()
            vectors = embed(encoder, texts)
            self.embedding += time.process_time() - start
            return vectors

        Encoder.embed = timed

    async def time(self, work):
        self.embedding, start = 0.0, time.process_time()
        result = await work
        return result, self.embedding, time.process_time() - start - self.embedding


async def measure(data, size, threads, cache):
    rows = rows_of(data)
    asked, rest = rows[:QUERIES], rows[QUERIES:]
    stream = (
        TrainingExample(greeting + text, label) for greeting in GREETINGS for text, label in rest
    )
    examples = list(itertools.islice(stream, size))
    labels = tuple(Label(name=name) for name in sorted({label for _, label in rows}))
    first = TrainingSet("first", "label", examples[:-ADDED], labels)
    grown = TrainingSet("grown", "label", examples, labels)
    tier, watch = LearnedTier(cache=cache, threads=threads), Stopwatch()
    await tier.embed([""])

    _, embedding, fitting = await watch.time(tier.prepare(first))
    _, *again = await watch.time(tier.prepare(grown))
    asking = asyncio.gather(*(tier.guess(grown, Query(text)) for text, _ in asked))
    guesses, query_embedding, query_head = await watch.time(asking)
    right = sum(guess.answer == label for guess, (_, label) in zip(guesses, asked, strict=True))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak /= 2**20 if sys.platform == "darwin" else 2**10
    print(
        f"| {len(examples):,} | {embedding:.0f} | {fitting:.1f} | {sum(again):.1f} | {peak:.0f} "
        f"| {1000 * query_embedding / QUERIES:.2f} | {1000 * query_head / QUERIES:.2f} "
        f"| {right / QUERIES:.1%} |"
    )


def main():
    parser = parser_for(__doc__, data=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[5000, 50_000])
    parser.add_argument("--threads", type=int, default=0)
    options = parser.parse_args()
    if len(options.sizes) == 1:
        with tempfile.TemporaryDirectory() as cache:
            asyncio.run(measure(options.data, options.sizes[0], options.threads, Path(cache)))
        return
    print(
        f"| examples | embedding, s | fitting, s | refit after {ADDED} more, s | peak, MB ", end=""
    )
    print("| embedding a query, ms | the head, ms | accuracy |\n" + "|---" * 8 + "|", flush=True)
    for size in options.sizes:
        arguments = map(str, [options.data, "--sizes", size, "--threads", options.threads])
        subprocess.run([sys.executable, "-m", "benchmarks.heads", *arguments], check=True)


if __name__ == "__main__":
    main()
