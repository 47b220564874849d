"""Seeded workflows that use every op, whose output depends on every result.

Each call carries a tag, which is its step's path after the input's id, so the world outside can
tell calls apart without trusting the runtime.
"""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path

from lattice import Workflow

_CALLS = ("look", "put", "pay", "pay", "keyed", "model", "human")
_NESTINGS = ("map", "map", "loop", "call")
_RETRY = {"attempts": 9, "backoff": "0s"}
_NUMBER = {"type": "integer"}
_INPUT = {
    "type": "object",
    "required": ["id"],
    "properties": {"id": {"type": "string"}},
}


@dataclass
class Generated:
    workflow: Workflow
    limits: dict[str, int]
    """The concurrency of each MAP, and of each workflow: under its CALL's id and `[]`, or ''."""


def generate(seed: int, folder: Path, *, failing: bool = False) -> Generated:
    """With `failing`, calls may fail where nothing handles it."""
    writer = _Writer(random.Random(seed), folder)
    return Generated(Workflow.load(writer.workflow("", depth=0, may_fail=failing)), writer.limits)


@dataclass
class _Place:
    tag: str
    state: str
    depth: int
    may_fail: bool


@dataclass
class _Writer:
    random: random.Random
    folder: Path
    limits: dict[str, int] = field(default_factory=dict)
    count: int = 0

    def workflow(self, caller, depth, may_fail):
        name = caller or "main"
        graph, _ = self.graph(_Place("{{ $in.id }}", "$vars", depth, may_fail))
        document = {"lattice": 1, "name": name, "input": _INPUT, **graph}
        if self.random.random() < 0.5:
            limit = document["concurrency"] = self.random.randint(1, 3)
            self.limits[caller and f"{caller}[]"] = limit
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(document))
        return path

    def graph(self, place):
        """The graph, and an expression for one number that it computes."""
        nodes, edges, numbers = {}, [], []
        for _ in range(self.random.randint(*((1, 3) if place.depth else (3, 4)))):
            self.count += 1
            name = f"n{self.count}"
            sources = self.random.sample(list(nodes), min(len(nodes), self.random.randint(0, 2)))
            seen = [f"{place.state}.{source} ?? null" for source in sources]
            nests = self.random.random() < (0.4, 0.2, 0)[place.depth]
            kind = self.random.choice(_NESTINGS if nests else _CALLS)
            is_caught = self.random.random() < 0.2
            inner = _Place(f"{place.tag}/{name}", "$tmp", place.depth, place.may_fail or is_caught)
            nodes[name] = self.node(kind, name, inner, seen) | {"out": f"{place.state}.{name}"}
            for source in sources:
                edges.append({"from": source, "to": name})
                if source in numbers and self.random.random() < 0.3:
                    edges[-1]["when"] = f"{place.state}.{source} % 3 != 0"
            if len(sources) > 1 and self.random.random() < 0.5:
                nodes[name]["join"] = "any"
            if is_caught:
                handler = f"{name}_caught"
                caught = _Place(f"{place.tag}/{handler}", "$tmp", place.depth, False)
                call = self.node("pay", handler, caught, [])
                nodes[handler] = call | {"out": f"{place.state}.{handler}"}
                edges.append({"from": name, "to": handler, "outcome": ["ok", "failed"]})
            if kind in ("look", "put", "pay", "keyed", "human"):
                numbers.append(name)
        output = [f"{place.state}.{name} ?? null" for name in nodes]
        number = f"{place.state}.{numbers[-1]} ?? 0" if numbers else 0
        return {"nodes": nodes, "edges": edges, "output": output}, number

    def node(self, kind, name, place, seen):
        if kind in _NESTINGS:
            return getattr(self, kind)(name, place)
        if kind == "human":
            return {"op": "HUMAN", "ask": place.tag, "schema": _NUMBER}
        if kind == "model":
            schema = {"type": "object", "required": ["n"], "properties": {"n": _NUMBER}}
            asked = {"input": f"<<{place.tag}>>", "schema": schema, "checks": ["$out.n > 0"]}
            return {"op": "LLM_EXTRACT", **asked}
        call = {"op": "TOOL_CALL", "retry": _RETRY}
        if kind == "keyed":  # Every item, round and row shares it.
            args = {"tag": f"key-{name}", "seen": [], "may_fail": False}
            tool = self.random.choice(("pay", "put"))
            return call | {"tool": tool, "args": args, "key": f'"{name}"'}
        args = {"tag": place.tag, "seen": seen, "may_fail": place.may_fail}
        return call | {"tool": kind, "args": args}

    def map(self, name, place):
        on_error = self.random.choice(("fail", "skip", "keep"))
        tag = f"{place.tag}[{{{{ $tmp.{name}_item }}}}]"
        body, _ = self.graph(
            _Place(tag, "$tmp", place.depth + 1, place.may_fail or on_error != "fail")
        )
        self.limits[name] = self.random.randint(1, 3)
        return {
            "op": "MAP",
            "over": list(range(self.random.randint(2, 3))),
            "as": f"{name}_item",
            "max_items": 4,
            "concurrency": self.limits[name],
            "on_error": on_error,
            "body": body,
        }

    def loop(self, name, place):
        before = f"$tmp.{name}_before"
        tag = f"{place.tag}[{{{{ {before}.round }}}}]"
        body, number = self.graph(_Place(tag, "$tmp", place.depth + 1, place.may_fail))
        total = f"{before}.total + ({number})"
        return {
            "op": "LOOP",
            "start": {"round": 0, "total": 0},
            "as": f"{name}_before",
            "until": "$out.round == 2",
            "max_rounds": 2,
            "body": body | {"output": {"round": f"{before}.round + 1", "total": total}},
        }

    def call(self, name, place):
        path = self.workflow(name, place.depth + 1, place.may_fail)
        return {"op": "CALL", "workflow": path.name, "input": {"id": f"{place.tag}[]"}}
