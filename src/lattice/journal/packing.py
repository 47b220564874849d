"""Stores each large value once, however many events hold it or nearly hold it.

A value is cut into a tree of pieces named by their hashes. Long lists, objects and strings are
cut into pages at fixed positions, so a value that is edited or appended to shares nearly all of
its pieces with the one before.

A packed value is its own JSON if that is short, or else `@` and the hash of a piece. A piece is
`["value", v]`, `["list", parts]`, `["object", {key: part}]` or `["pages", parts]`, where a part
is `[v]` or a hash.
"""

import base64
import hashlib
import json
from itertools import chain
from typing import Protocol

from lattice.lir.values import Json, compact

_INLINE = 768
_FAN_OUT = 8
_STRING_PAGE = 4096


class Pieces(Protocol):
    def has(self, name: str) -> bool:
        """Whether this piece, and so all below it, is already kept for this owner."""

    def put(self, name: str, piece: str) -> None: ...

    def get(self, name: str) -> str: ...


def pack(value: Json, pieces: Pieces) -> str:
    text = compact(value)
    return text if len(text) <= _INLINE else "@" + _store(value, text, pieces)


def _part(value: Json, pieces: Pieces) -> Json:
    text = compact(value)
    return [value] if len(text) <= _INLINE else _store(value, text, pieces)


def _store(value: Json, text: str, pieces: Pieces) -> str:
    name = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()[:18]).decode()
    if not pieces.has(name):
        pieces.put(name, compact(_piece(value, pieces)))
    return name


def _piece(value: Json, pieces: Pieces) -> Json:
    if isinstance(value, int):
        return ["value", value]
    page = _STRING_PAGE if isinstance(value, str) else _FAN_OUT
    if len(value) > page:
        while page * _FAN_OUT < len(value):
            page *= _FAN_OUT
        items = list(value.items()) if isinstance(value, dict) else value
        pages = (type(value)(items[at : at + page]) for at in range(0, len(items), page))
        return ["pages", [_part(each, pieces) for each in pages]]
    if isinstance(value, str):
        return ["value", value]
    if isinstance(value, dict):
        return ["object", {key: _part(item, pieces) for key, item in value.items()}]
    return ["list", [_part(item, pieces) for item in value]]


class Unpacker:
    """Values that share pieces share memory too, so treat them as read-only."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._known: dict[str, Json] = {}

    def unpack(self, packed: str) -> Json:
        return self._value(packed[1:]) if packed.startswith("@") else json.loads(packed)

    def _value(self, part: Json) -> Json:
        if isinstance(part, list):
            return part[0]
        if part not in self._known:
            self._known[part] = self._assemble(*json.loads(self._pieces.get(part)))
        return self._known[part]

    def _assemble(self, kind: str, content: Json) -> Json:
        if kind == "value":
            return content
        if kind == "object":
            return {key: self._value(part) for key, part in content.items()}
        parts = [self._value(part) for part in content]
        if kind == "list":
            return parts
        if isinstance(parts[0], str):
            return "".join(parts)
        if isinstance(parts[0], dict):
            return dict(chain.from_iterable(page.items() for page in parts))
        return list(chain.from_iterable(parts))
