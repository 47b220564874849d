"""How well and how fast the router chooses. No language model is called.

python -m benchmarks.router DATA [learning] [types] [routellm] [speed] [--split train] [--seeds N]

DATA holds `clinc150` and `routellm_mmlu`. The peer is `mabwiser`. Settings are chosen with
`--split train`; `--cache FOLDER` keeps the embeddings between runs.
"""

import asyncio
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from mabwiser.mab import MAB, LearningPolicy

from benchmarks.common import parser_for, read_rows
from lattice import AgentResult, BaseAgent, Router
from lattice.heads import LearnedTier

AGENTS = list("abcde")
ROUNDS, JUDGED_FROM, SIZE = 500, 400, 384
KINDS = [("auto", "ucb"), *product(["mlp", "linear"], ["ucb", "thompson", "epsilon_greedy"])]
WEAK, STRONG = "mixtral-8x7b", "gpt-4-1106"

Round = tuple[Any, dict[str, float]]
"""A task, and what each agent would earn at it."""


class Idle(BaseAgent):
    """An agent that does nothing, since only the choice of it is measured."""

    async def execute(self, task: str, context: object = None) -> AgentResult:
        raise NotImplementedError


class Embedded:
    """The real embedder, with a data set's texts worked out once for all the routers."""

    def __init__(self, cache: Path) -> None:
        self._tier, self._cache = LearnedTier(), cache
        self.name, self.vectors = self._tier.name, dict[str, Any]()

    async def rows(self, folder: Path, split: str) -> list[dict[str, Any]]:
        rows = list(islice(read_rows(folder / f"{split}.jsonl"), 5500))
        texts = [row["input"]["text"][:4000] for row in rows]
        if not (path := self._cache / f"{folder.name}-{split}.npy").exists():
            np.save(path, await self._tier.embed(texts))
        self.vectors.update(zip(texts, np.load(path), strict=True))
        return rows

    async def embed(self, texts: Sequence[str]) -> Any:
        if new := [text for text in texts if text not in self.vectors]:
            self.vectors.update(zip(new, await self._tier.embed(new), strict=True))
        return np.array([self.vectors[text] for text in texts])


class Peer:
    """MABWiser's LinUCB behind the router's two calls."""

    def __init__(self, embedder: Embedded | None, seed: int) -> None:
        self._embedder = embedder
        self._bandit = MAB(AGENTS, LearningPolicy.LinUCB(alpha=0.6), seed=seed)
        self._bandit.fit(AGENTS, [0] * len(AGENTS), np.zeros((len(AGENTS), SIZE)))

    async def route(self, task: Any) -> "Peer":
        vector = self._embedder.vectors[task] if self._embedder and isinstance(task, str) else task
        self._context = vector[None] / np.linalg.norm(vector)
        self.agent_id = self._bandit.predict(self._context)
        return self

    async def feedback(self, decision: "Peer", reward: float) -> None:
        self._bandit.partial_fit([self.agent_id], [reward], self._context)


def router(embedder: Embedded | None, model: str, policy: str, seed: int) -> Router:
    options: dict[str, Any] = {"reward_model": model, "policy": policy, "embedder": embedder}
    return Router(map(Idle, AGENTS), task_types={}, seed=seed, **options)


def only(best: int, right: float = 1, wrong: float = 0) -> dict[str, float]:
    return {agent: right if at == best else wrong for at, agent in enumerate(AGENTS)}


def clusters(seed: int) -> list[Round]:
    dice = np.random.default_rng(seed)
    centres = dice.normal(size=(len(AGENTS), SIZE))
    chosen = dice.integers(len(AGENTS), size=ROUNDS)
    return [((centres[at] + dice.normal(0, 1.5, SIZE)).astype("f4"), only(at)) for at in chosen]


def domains(rows: list[tuple[str, int]], count: int, is_graded: bool, seed: int) -> list[Round]:
    """Draw `count` of the ten domains, and deal them to the agents."""
    dice = np.random.default_rng(seed)
    place = dice.permutation(10)
    drawn = (rows[at] for at in dice.permutation(len(rows)))
    kept = [(text, place[domain]) for text, domain in drawn if place[domain] < count][:ROUNDS]
    noise = dice.normal(0, 0.1, ROUNDS)
    return [
        (text, only(at % len(AGENTS), *((0.9 + off, 0.6 + off) if is_graded else ())))
        for (text, at), off in zip(kept, noise, strict=True)
    ]


async def play(chooser: Any, rounds: list[Round]) -> list[float]:
    earned = []
    for task, rewards in rounds:
        decision = await chooser.route(task)
        earned.append(rewards[decision.agent_id])
        await chooser.feedback(decision, earned[-1])
    return earned


async def clinc(options: Any, embedder: Embedded, split: str) -> tuple[list[str], list[Any]]:
    groups = json.loads((options.data / "clinc150/task.json").read_text())["domains"]
    domain = {label: at for at, labels in enumerate(groups.values()) for label in labels}
    rows = await embedder.rows(options.data / "clinc150", split)
    pairs = [(row["input"]["text"], domain.get(row["expected"]["label"])) for row in rows]
    return list(groups), [pair for pair in pairs if pair[1] is not None]


async def learning(options: Any, embedder: Embedded) -> None:
    _, rows = await clinc(options, embedder, options.split)
    worlds: dict[str, Callable[[int], list[Round]]] = {
        "clusters": clusters,
        "5 domains": partial(domains, rows, 5, False),
        "10 domains": partial(domains, rows, 10, False),
        "graded": partial(domains, rows, 5, True),
    }
    makers = {
        f"{model}, {policy}": partial(router, embedder, model, policy) for model, policy in KINDS
    }
    print("mean reward over rounds 400-500, its standard error, and (over all 500)")
    print("| |", " | ".join(worlds), "|")
    for name, make in (makers | {"MABWiser LinUCB": partial(Peer, embedder)}).items():
        cells, seeds = [], range(options.seeds if name in makers else options.peer_seeds)
        for world in (each for at, each in worlds.items() if options.only in f"{name} in {at}"):
            earned = np.array([await play(make(seed), world(seed)) for seed in seeds])
            late = earned[:, JUDGED_FROM:].mean(axis=1)
            error = late.std(ddof=1) / len(late) ** 0.5
            cells.append(f"{late.mean():.3f} ± {error:.3f} ({earned.mean():.2f})")
        if cells:
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


async def types(options: Any, embedder: Embedded) -> None:
    names, taught = await clinc(options, embedder, "train")
    rows = (
        taught[-2000:] if options.split == "train" else (await clinc(options, embedder, "test"))[1]
    )
    for (label, used), count in product([("MiniLM", embedder), ("words", "words")], [0, 5, 20]):
        given = {n: [text for text, at in taught if names[at] == n][:count] for n in names}
        chooser = Router([Idle("a")], embedder=used, task_types=given)
        right = [(await chooser.route(text)).task_type == names[at] for text, at in rows]
        print(f"{label}, {count} examples of each of 10 domains: {np.mean(right):.1%}")


def strong_calls(scores: Any, gains: Any) -> float:
    """Return the share of tasks, from the highest score down, that wins half of the whole gain."""
    won = np.cumsum(gains[np.argsort(-scores, kind="stable")])
    return float(np.argmax(won >= won[-1] / 2) + 1) / len(gains)


async def routellm(options: Any, embedder: Embedded) -> None:
    async def split(name: str) -> list[Round]:
        rows = await embedder.rows(options.data / "routellm_mmlu", name)
        return [(row["input"]["text"], row["expected"]["correct"]) for row in rows]

    async def lead(chooser: Router, rounds: list[Round]) -> Any:
        found = [(await chooser.route(text, explore=False)).estimates for text, _ in rounds]
        return np.array([each[STRONG] - each[WEAK] for each in found])

    train = await split("train")
    train, test = (
        (train[::2], train[1::2]) if options.split == "train" else (train, await split("test"))
    )
    dice = np.random.default_rng(0)
    gains = np.array([int(right[STRONG]) - int(right[WEAK]) for _, right in test])
    scores = {"random": dice.random(len(test)), "length": np.array([len(t) for t, _ in test])}
    new = partial(Router, [Idle(WEAK), Idle(STRONG)], embedder=embedder, task_types={}, seed=0)
    as_vectors = [[(embedder.vectors[t[:4000]], r) for t, r in rows] for rows in (train, test)]
    ways: dict[str, tuple[dict[str, Any], int, list[list[Round]]]] = {
        "default, both results": ({}, 2, [train, test]),
        "default, one result": ({}, 1, [train, test]),
        "default, embeddings alone": ({}, 2, as_vectors),
        "mlp alone": ({"reward_model": "mlp"}, 2, [train, test]),
        "linear alone": ({"reward_model": "linear"}, 2, [train, test]),
    }
    for name, (settings, seen, (taught, ranked)) in ways.items():
        if options.only not in name:
            continue
        chooser, order = new(**settings), np.random.default_rng(1)
        for task, right in taught:
            for agent in order.permutation([WEAK, STRONG])[:seen]:
                await chooser.learn(task, str(agent), right[agent])
        scores[name] = await lead(chooser, ranked)
        if name == "default, both results":  # A threshold that is fixed before the test rows.
            is_strong = scores[name] > np.quantile(await lead(chooser, train), 0.68)
            share, won = is_strong.mean(), gains[is_strong].sum() / gains.sum()
            print(f"set for 32% on train: {share:.1%} strong calls, {won:.1%} of the gap")
    draws = dice.integers(len(test), size=(1000, len(test)))
    for name, score in scores.items():
        low, high = np.quantile(
            [strong_calls(score[at], gains[at]) for at in draws], [0.025, 0.975]
        )
        print(f"| {name} | {strong_calls(score, gains):.1%} | {low:.1%} to {high:.1%} |")


async def speed(options: Any, embedder: Embedded) -> None:
    with tempfile.TemporaryDirectory() as folder:
        choosers: dict[str, Any] = {f"{m}, {p}": router(None, m, p, 0) for m, p in KINDS}
        choosers["default, with a journal"] = Router(map(Idle, AGENTS), journal=folder)
        choosers["MABWiser LinUCB"] = Peer(None, 0)
        print("| median µs | decision | feedback | decision, straight after feedback |")
        for name, chooser in choosers.items():
            alone, rewarding, between = [], [], []
            for task, rewards in clusters(0):
                began = time.perf_counter()
                decision = await chooser.route(task)
                decided = time.perf_counter()
                await chooser.feedback(decision, rewards[decision.agent_id])
                between.append(decided - began)
                rewarding.append(time.perf_counter() - decided)
            for task, _ in clusters(1) * 2:
                began = time.perf_counter()
                await chooser.route(task)
                alone.append(time.perf_counter() - began)
            cells = (f"{statistics.median(t) * 1e6:,.0f}" for t in (alone, rewarding, between))
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
        await choosers["default, with a journal"].aclose()


PARTS = {part.__name__: part for part in (learning, types, routellm, speed)}


async def main() -> None:
    parser = parser_for(__doc__, data=True)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--seeds", type=int, default=15)
    parser.add_argument("--peer-seeds", type=int, default=3)
    parser.add_argument("--only", default="", help="part of a row's name, or of `ROW in WORLD`")
    parser.add_argument("--cache", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        embedder = Embedded(options.cache or Path(folder))
        for part in options.parts:
            await PARTS[part](options, embedder)


if __name__ == "__main__":
    asyncio.run(main())
