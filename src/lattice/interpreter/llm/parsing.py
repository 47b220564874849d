"""Finds the answer in a reply, with no model call. A value that is cut off is never completed."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from lattice.lir.values import Json, canonical, json_fault

_TAGS = "think|thinking|thought|reasoning"
_REASONING = re.compile(rf"\s*<({_TAGS})>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_REASONING_END = re.compile(rf"</(?:{_TAGS})>", re.IGNORECASE)
_FENCE = re.compile(r"```(?:[\w-]*[ \t]*\r?\n)?(.*?)```", re.DOTALL)
_STRING = r'"(?:[^"\\]|\\.)*+"?'
_OPENING = re.compile(r"""\{(?=\s*+(?:["'}]|\w+\s*+:|\Z))|\[(?=\s*+(?:["{\[\]\d-]|\Z))""")
_BRACKET = re.compile(rf"{_STRING}|[\[\]{{}}]", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|(?<![\[{{,\s])\s*+,(?=\s*+[\]}}])", re.DOTALL)


class Unreadable(Exception):
    """The reply holds no answer. The message says why, to the model and the user alike."""


class NoJson(Unreadable):
    """The reply holds no JSON."""

    def __init__(self, text: str) -> None:
        super().__init__("the reply is not JSON")
        self.text = text
        """The reply without its reasoning and fence, which may be a bare label."""


def read_text(reply: str, fixes: list[str]) -> str:
    text = reply
    while reasoning := _REASONING.match(text):
        text = text[reasoning.end() :]
    if text != reply:
        fixes.append("dropped a reasoning block")
    if not text.strip():
        raise Unreadable("the reply is empty")
    if fault := json_fault(text):
        raise Unreadable(f"the reply is not text: {fault}")
    return text.strip()


def read_prose(reply: str, fixes: list[str]) -> str:
    text = read_text(reply, fixes)
    if "<think>" not in text and "</think>" in text:  # The chat template opened the block.
        text = read_text(f"<think>{text}", fixes)
    if text.endswith('"') and re.fullmatch(_STRING, text, re.DOTALL):
        with suppress(json.JSONDecodeError):
            text = read_text(_load(text), fixes)
            fixes.append("dropped the quotes around the text")
    return text


def read_json(reply: str, fixes: list[str]) -> Json:
    text = read_text(reply, fixes)
    try:
        return _load(text)
    except json.JSONDecodeError:
        pass
    if not _OPENING.match(text):  # Some chat templates open the reasoning block themselves.
        text = _REASONING_END.split(text)[-1].strip()
    fences = [] if _OPENING.match(text) else [each.strip() for each in _FENCE.findall(text)]
    written = list(_bracketed(text))  # Even beside a fence, a value that is cut off is fatal.
    written = [each for fence in fences for each in _bracketed(fence)] or written
    # Prose such as "see [1]" is no rival to an object.
    written = [each for each in written if "{" in each] or written
    if not written:
        raise NoJson(fences[0] if len(fences) == 1 else text)
    try:
        values = [_load(_TRAILING_COMMA.sub(r"\1", each)) for each in written]
    except json.JSONDecodeError as error:
        raise Unreadable(f"the reply is not valid JSON: {error.msg}") from None
    if len(set(map(canonical, values))) > 1:
        raise Unreadable("the reply holds several different answers")
    fixes.append("dropped trailing commas" if written[0] == text else "dropped text around JSON")
    return values[0]


def _bracketed(text: str) -> Iterator[str]:
    """Yield each outermost object or list in the text."""
    end = 0
    while opening := _OPENING.search(text, end):
        depth = 0
        for token in _BRACKET.finditer(text, opening.start()):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth == 0:
                end = token.end()
                break
        else:
            raise Unreadable("the reply stops before its JSON ends")
        yield text[opening.start() : end]


def _load(text: str) -> Json:
    try:
        value = json.loads(text, strict=False, object_pairs_hook=_object)
    except json.JSONDecodeError:
        raise
    except (RecursionError, ValueError):
        raise Unreadable("the reply is nested too deeply, or holds too long a number") from None
    if fault := json_fault(value):
        raise Unreadable(f"the reply is not valid JSON: {fault}")
    return value


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    fields: dict[str, Json] = {}
    for name, value in pairs:
        if (first := fields.setdefault(name, value)) is not value and first != value:
            raise Unreadable("the reply gives one field twice, with different values")
    return fields
