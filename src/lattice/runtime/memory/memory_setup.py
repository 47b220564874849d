"""`[memory]`, and the tools through which a workflow uses it."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from lattice.contracts.heads import Embedder
from lattice.contracts.tools import (
    BadArguments,
    BoundTool,
    NotSetUp,
    ToolContext,
    ToolIdentity,
    ToolResult,
)
from lattice.lir.base import rebuilt
from lattice.lir.durations import DURATION_PART, as_seconds
from lattice.lir.errors import ConfigError, UsageError
from lattice.lir.program import EffectKind, Signature
from lattice.lir.schema import Schema
from lattice.lir.values import Json
from lattice.memory import values
from lattice.memory.redis import address_of
from lattice.runtime.embedding import chosen_in
from lattice.runtime.memory.scoped import ScopedMemory, memory_over
from lattice.runtime.settings import Settings
from lattice.runtime.storage.stores import Stores

MAX_MATCHES = 100


def _url(given: str) -> str:
    try:
        address_of(given)
    except ConfigError as error:
        raise ValueError(f"{error.message}; {error.fix}") from None
    return given


class MemorySettings(Settings):
    """The `[memory]` section of lattice.toml."""

    redis: Annotated[str, AfterValidator(_url)] | None = Field(default=None, repr=False)
    redis_env: str | None = None
    max_entries: Annotated[int, Field(ge=1, lt=2**53)] | None = None
    ttl: Annotated[float, Field(gt=0, le=values.MAX_TTL), BeforeValidator(as_seconds)] | None = None
    embedder: Literal["words"] | None = None
    facts: bool = False

    @model_validator(mode="after")
    def _one_server(self) -> Self:
        if self.redis and self.redis_env:
            raise ValueError("give `redis` or `redis_env`, not both")
        return self

    def url(self) -> str:
        if url := self.redis or os.environ.get(self.redis_env or ""):
            return url
        problem = "the environment variable that memory.redis_env names is not set"
        raise ConfigError(problem, fix="set it to the Redis URL", code="redis_url")


def configured_memory(
    settings: MemorySettings, stores: Stores, embedder: Callable[[], Embedder]
) -> ScopedMemory:
    store = stores.memory(settings.url() if settings.redis or settings.redis_env else None)
    chosen = chosen_in("memory", settings.embedder, embedder)
    return memory_over(store, chosen, settings.max_entries, settings.ttl)


async def _get(memory: ScopedMemory, key: str, default: Json = None) -> Json:
    return await memory.get(key, default)


async def _set(
    memory: ScopedMemory, key: str, value: Json, ttl: Json = None, text: str | None = None
) -> Json:
    seconds: Json = as_seconds(ttl)
    await memory.set(key, value, ttl=seconds, text=text)
    return None


async def _search(
    memory: ScopedMemory, query: str, limit: int = 5, min_score: float | None = None
) -> Json:
    found = await memory.search(query, limit=int(limit), min_score=min_score)
    return [asdict(each) for each in found]


def _object(required: dict[str, Schema], **optional: Schema) -> Schema:
    shape = {"properties": required | optional, "required": list(required)}
    return {"type": "object", **shape, "additionalProperties": False}


def _signature(effect: EffectKind, does: str, arguments: Schema, result: Schema) -> Signature:
    return Signature(arguments=arguments, result=result, effect=effect, description=does)


_TEXT: Schema = {"type": "string"}
_SCOPE = _TEXT | {"default": "", "description": "such as customers/42"}
_MATCH = _object({"key": _TEXT, "value": {}, "score": {"type": "number"}, "scope": _TEXT})
_LIMIT: Schema = {"type": "integer", "minimum": 1, "maximum": MAX_MATCHES, "default": 5}
_TTL: Schema = {
    "type": ["number", "string"],
    "exclusiveMinimum": 0,
    "pattern": f"^({DURATION_PART})+$",
    "description": "seconds, or such as 30d",
}
_GET = _signature(
    "read",
    "Recall the value that is remembered under a key, or null.",
    _object({"key": _TEXT}, scope=_SCOPE, default={}),
    {},
)
_SET = _signature(
    "idempotent",
    "Remember a value under a key.",
    _object({"key": _TEXT, "value": {}}, scope=_SCOPE, ttl=_TTL, text=_TEXT),
    {"type": "null"},
)
_SEARCH = _signature(
    "read",
    "Find the remembered values that are most like a text.",
    _object({"query": _TEXT}, scope=_SCOPE, limit=_LIMIT, min_score={"type": "number"}),
    {"type": "array", "items": _MATCH, "maxItems": MAX_MATCHES},
)


@dataclass(frozen=True)
class _MemoryTool:
    """One of the `memory.*` tools."""

    signature: Signature
    work: Callable[..., Awaitable[Json]]
    memory: Callable[[], ScopedMemory]
    identity = ToolIdentity("memory")

    async def call(self, args: dict[str, Json], context: ToolContext) -> ToolResult:
        rest = {name: value for name, value in args.items() if name != "scope"}
        try:
            return ToolResult(await self.work(self.memory().scope(args.get("scope", "")), **rest))
        except ConfigError as error:  # No row can succeed, so the run stops where it can resume.
            raise NotSetUp(error.message, fix=error.fix, code=error.code) from None
        except UsageError as error:
            raise BadArguments(f"{error.message}; {error.fix}".removesuffix("; ")) from None


def is_search(signature: Signature) -> bool:
    """Say whether this is the built-in `memory.search`. A user's tool may have taken the name."""
    return signature == _SEARCH


def memory_tools(memory: Callable[[], ScopedMemory], *, facts: bool) -> dict[str, BoundTool]:
    get, search = (rebuilt(each, facts=facts) for each in (_GET, _SEARCH))
    return {
        "memory.get": _MemoryTool(get, _get, memory),
        "memory.set": _MemoryTool(_SET, _set, memory),
        "memory.search": _MemoryTool(search, _search, memory),
    }
