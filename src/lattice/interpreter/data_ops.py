"""The ops that only reshape values: PACK and MERGE."""

from bisect import bisect_right
from functools import reduce

from lattice.interpreter.step import Step
from lattice.lir.expressions.evaluator import Unset
from lattice.lir.expressions.functions import bounded, listed, mismatch
from lattice.lir.nodes import Merge, Pack
from lattice.lir.values import Json, as_text, path_fields

BYTES_PER_TOKEN = 4
"""PACK's `max_tokens` is an estimate. An LLM op's `max_input_tokens` is the hard limit."""


def pack(node: Pack, step: Step) -> Json:
    value = step.evaluate(node.value)
    if node.pick is not None:
        value = _picked(value, [path_fields(path) for path in node.pick])
    if node.max_items is not None or node.max_chars is not None:
        value = _trimmed(value, node.max_items, node.max_chars)
    if node.max_tokens is not None:
        value = _fitted(value, node.max_tokens * BYTES_PER_TOKEN)
    return value


def _picked(value: Json, paths: list[list[str]]) -> Json:
    if not all(paths):
        return value
    if isinstance(value, list):
        return [_picked(item, paths) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _picked(value[name], [path[1:] for path in paths if path[0] == name])
        for name in dict.fromkeys(path[0] for path in paths)
        if name in value
    }


def _trimmed(value: Json, items: int | None, chars: int | None) -> Json:
    if isinstance(value, str):
        return value[:chars]
    if isinstance(value, list):
        return [_trimmed(item, items, chars) for item in value[:items]]
    if isinstance(value, dict):
        return {name: _trimmed(item, items, chars) for name, item in value.items()}
    return value


def _fitted(value: Json, room: int) -> Json:
    """Trim a value to a size, dropping whole items from lists before cutting any text."""

    def size(items: int, chars: int | None) -> int:
        return len(as_text(_trimmed(value, items, chars)).encode())

    limits = range(1, room + 1)
    if items := bisect_right(limits, room, key=lambda limit: size(limit, None)):
        return _trimmed(value, items, None)
    return _trimmed(value, 1, bisect_right(limits, room, key=lambda limit: size(1, limit)))


def merge(node: Merge, step: Step) -> Json:
    values = []
    for expression in node.values:
        try:
            value = step.evaluate(expression)
        except Unset:
            continue
        if value is not None:
            if node.strategy == "first":
                return value
            values.append(value)
    if node.strategy == "first":
        return None
    if node.strategy == "concat":
        if values and all(isinstance(value, str) for value in values):
            return bounded("".join(values))
        return bounded([item for value in values for item in listed(value)])
    for value in values:
        if not isinstance(value, dict):
            raise mismatch(f"objects for a {node.strategy} merge", value)
    return reduce(_deep if node.strategy == "deep" else dict.__or__, values, {})


def _deep(earlier: Json, later: Json) -> Json:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {name: _deep(earlier.get(name), item) for name, item in later.items()}
