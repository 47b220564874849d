"""Parses `GET https://host/orders/{id}`, and puts each argument in its place.

Guarantee: arguments are escaped, and stand only after the host, so none can change the host,
leave its path segment, or add or replace a query parameter that the setting gives.
"""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Self
from urllib.parse import quote, unquote_plus, urlencode

from lattice.contracts.tools import BadArguments
from lattice.lir.schema import Schema
from lattice.lir.values import Json, as_text, compact, exact, preview
from lattice.tools.environment import VARIABLE, expanded

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
MAX_URL = 65_000

_PLACE = re.compile(r"(?<!\$)\{([A-Za-z_][\w-]*)\}")
_PARTS = re.compile(r"((?:https?://|(?=\$\{))[^/?]+)([^?]*)\??(.*)")
_SCALAR = {"type": ["string", "number", "boolean"]}


@dataclass(frozen=True)
class Endpoint:
    """An HTTP tool's method and URL template."""

    method: str
    origin: str
    path: str
    query: tuple[str, ...]

    @classmethod
    def parse(cls, written: str) -> Self:
        """Parse a method and a URL, or raise a `ValueError` that never quotes the URL."""
        words = written.split()
        if len(words) != 2 or words[0].upper() not in METHODS:
            raise ValueError(f"it must be one of {', '.join(METHODS)}, then a URL with no spaces")
        method, url = words
        if not (parts := _PARTS.fullmatch(url)):
            raise ValueError("its URL must begin with http://, https:// or ${A_VARIABLE}")
        origin, path, query = parts.groups()
        if "#" in url:
            raise ValueError("a `#` and what follows it are never sent, so leave them out")
        keys = (pair.partition("=")[0] for pair in query.split("&"))
        if any(map(_PLACE.search, (origin, *keys))):
            raise ValueError("an {argument} may stand only in the path, or as a query's value")
        if re.search("[{}]", _PLACE.sub("", VARIABLE.sub("", url))):
            raise ValueError("braces must hold an argument's name, as in {order_id}")
        return cls(method.upper(), origin, path, tuple(filter(None, query.split("&"))))

    @property
    def has_body(self) -> bool:
        return self.method in ("POST", "PUT", "PATCH")

    @cached_property
    def places(self) -> list[str]:
        return _PLACE.findall(" ".join((self.path, *self.query)))

    def arguments(self, declared: Schema | None) -> Schema:
        """Return the declared schema with the URL's arguments. Without one, any other is passed."""
        schema = declared or {}
        properties, in_path = schema.get("properties", {}), _PLACE.findall(self.path)
        implied = {name: _SCALAR if name in in_path else {} for name in self.places}
        needed = (name for name in self.places if name in in_path or name not in properties)
        required = list(dict.fromkeys([*schema.get("required", ()), *needed]))
        return (
            {"type": "object", "additionalProperties": declared is None}
            | schema
            | {"properties": implied | properties, "required": required}
        )

    def url(self, args: dict[str, Json], owner: str) -> str:
        segments = (self._segment(each, args) for each in self.path.split("/"))
        path = expanded("/".join(segments), owner)
        pairs = (filled for pair in self.query for filled in self._pairs(pair, args))
        query = [expanded(pair, owner, _escaped) for pair in pairs]
        if not self.has_body:
            query.append(form_of(self._free_parameters(args)))
        origin = expanded(self.origin, owner)
        url = (origin.rstrip("/") if path else origin) + path
        if written := "&".join(filter(None, query)):
            url += ("&" if "?" in url else "?") + written
        if len(url) > MAX_URL:
            raise BadArguments(f"they make a URL longer than the limit of {MAX_URL:,} characters")
        return url

    def rest(self, args: dict[str, Json]) -> dict[str, Json]:
        """Return the arguments that the URL does not name."""
        return {name: value for name, value in args.items() if name not in self.places}

    def _free_parameters(self, args: dict[str, Json]) -> dict[str, Json]:
        fixed = {unquote_plus(pair.partition("=")[0]).casefold() for pair in self.query}
        for name in (rest := self.rest(args)):
            if name.casefold() in fixed:
                raise BadArguments(f"{name}: the tool's URL already sets it")
        return rest

    def _segment(self, written: str, args: dict[str, Json]) -> str:
        """Fill a path segment. Refuse `.`, `..` and an empty value, which name something else."""
        filled = _PLACE.sub(lambda found: _escaped(_text(args.get(found[1]))), written)
        for name in _PLACE.findall(written):
            if not _text(args.get(name)).strip() or filled in (".", ".."):
                raise BadArguments(f"{name}: {preview(args.get(name))} cannot be part of a path")
        return filled

    def _pairs(self, written: str, args: dict[str, Json]) -> list[str]:
        """Fill a query parameter: no pair if it is absent, and one for each item of a list."""
        if any(args.get(name) is None for name in _PLACE.findall(written)):
            return []
        key, _, value = written.partition("=")
        if whole := _PLACE.fullmatch(value):
            return [f"{key}={_escaped(text)}" for text in _texts(args[whole[1]])]
        return [_PLACE.sub(lambda found: _escaped(_text(args[found[1]])), written)]


def form_of(args: dict[str, Json]) -> str:
    pairs = [(name, text) for name, value in args.items() for text in _texts(value)]
    return urlencode(pairs, quote_via=quote)


def _texts(value: Json) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [_text(item) for item in items if item is not None]


def _text(value: Json) -> str:
    if isinstance(value, float):  # The id 12.0 is 12, and no server reads 1e-05.
        return str(int(value)) if value.is_integer() else format(exact(value), "f")
    if isinstance(value, dict | list):
        return compact(value)
    return "" if value is None else as_text(value)


def _escaped(text: str) -> str:
    return quote(text, safe="")
