"""Stores each large value once, however many events hold it or nearly hold it.

A value is cut into a tree of numbered pieces, which are found again by a hash. Long lists, objects
and strings are cut into pages at fixed positions, so a value that is edited or appended to shares
nearly all of its pieces with the one before.

A packed value is its own JSON if it needs no piece, or else `@` and a part. A piece holds a part
too. A part is a piece's number, `[value]`, `{key: part}`, `["list", parts]` or `["pages", parts]`.
"""

import hashlib
from collections.abc import Callable
from itertools import chain
from typing import Protocol

from pydantic_core import PydanticSerializationError, to_json

from lattice.lir.values import Json, compact, has_long_decimal, parse

# A piece that is found again is taken to be cut as it would be now, so a change to any of these
# sizes needs a new _LAYOUT.
_LAYOUT = b"1"
_INLINE = 256
_FAN_OUT = 8
_STRING_PAGE = 1024

_UNCUT = 768
"""A value of about this size, as most events are, costs more to cut up than to repeat."""


class Pieces(Protocol):
    """The store of the pieces that large values are cut into."""

    def find(self, digest: bytes) -> int | None:
        """Return a piece's number, if it and all below it are already kept for this owner."""

    def put(self, digest: bytes, piece: str) -> int: ...

    def get(self, number: int) -> str: ...


class Packer:
    """Turns values into text, moving their large parts to `Pieces`.

    It remembers values by identity, so none may change while it is in use.
    """

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._known: dict[int, tuple[Json, Json]] = {}

    def pack(self, value: Json) -> str:
        if len(text := text_of(value)) <= _UNCUT:
            return text
        part = self._part(value)
        return text if isinstance(part, list) else "@" + text_of(part)

    def _part(self, value: Json) -> Json:
        if not isinstance(value, str | list | dict):
            return [value]
        if isinstance(value, dict) and len(value) <= _FAN_OUT:
            return self._record(value)
        if known := self._known.get(id(value)):
            return known[1]
        if len(text := text_of(value)) <= _INLINE:
            return [value]
        number = self._keep(text, lambda: self._cut(value))
        self._known[id(value)] = (value, number)
        return number

    def _record(self, value: dict[str, Json]) -> Json:
        """Pack an object's fields first, so that a mere wrapper needs no piece of its own."""
        fields = {key: self._part(item) for key, item in value.items()}
        part = [value] if all(isinstance(each, list) for each in fields.values()) else fields
        text = text_of(part)
        return part if len(text) <= _INLINE else self._keep(f"@{text}", lambda: part)

    def _keep(self, text: str, piece: Callable[[], Json]) -> int:
        digest = hashlib.sha256(_LAYOUT + text.encode()).digest()[:16]
        return self._pieces.find(digest) or self._pieces.put(digest, text_of(piece()))

    def _cut(self, value: Json) -> Json:
        page = _STRING_PAGE if isinstance(value, str) else _FAN_OUT
        if len(value) <= page:
            return [value] if isinstance(value, str) else ["list", list(map(self._part, value))]
        while page * _FAN_OUT < len(value):
            page *= _FAN_OUT
        starts = range(0, len(value), page)
        if isinstance(value, dict):
            items = list(value.items())
            return ["pages", [self._part(dict(items[at : at + page])) for at in starts]]
        return ["pages", [self._part(value[at : at + page]) for at in starts]]


def uncut(value: Json) -> str | None:
    """Return a value as any `Packer` would, or None if it is large enough to need one."""
    return text if len(text := text_of(value)) <= _UNCUT else None


def text_of(value: Json) -> str:
    if has_long_decimal(value):
        return compact(value)
    try:
        return to_json(value).decode()  # Five times as fast as the standard library.
    except PydanticSerializationError:  # The database says better what is wrong with it.
        return compact(value)


class Unpacker:
    """Rebuilds packed values. Those that share pieces share memory, so never change them."""

    def __init__(self, pieces: Pieces) -> None:
        self._pieces = pieces
        self._known: dict[int, Json] = {}

    def unpack(self, packed: str) -> Json:
        return self._value(parse(packed[1:])) if packed[:1] == "@" else parse(packed)

    def _value(self, part: Json) -> Json:
        match part:
            case [value]:
                return value
            case int():
                if part not in self._known:
                    self._known[part] = self._value(parse(self._pieces.get(part)))
                return self._known[part]
            case ["list", parts]:
                return list(map(self._value, parts))
            case ["pages", parts]:
                return _joined(list(map(self._value, parts)))
        return {key: self._value(field) for key, field in part.items()}


def _joined(pages: list[Json]) -> Json:
    if isinstance(pages[0], str):
        return "".join(pages)
    if isinstance(pages[0], dict):
        return dict(chain.from_iterable(page.items() for page in pages))
    return list(chain.from_iterable(pages))
