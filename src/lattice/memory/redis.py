"""Memory in Redis. Each call is one Lua script, so it is atomic, and the server's clock counts.

Layout 1: `lattice:memory:layout` holds the number 1. A scope has five keys, `lattice:memory:` +
its path + one of `values`, `about` and `cached` (hashes), or `used` and `expiry` (sorted sets).
"""

import asyncio
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from lattice.contracts.memory import Entry, Scopes
from lattice.lir.errors import ConfigError, needing_extra

if TYPE_CHECKING:
    from redis.asyncio import Redis
    from redis.commands.core import AsyncScript

LAYOUT = 1
CONNECT_SECONDS = 3.0
REPLY_SECONDS = 10.0

_PREFIX = "lattice:memory:"
_PARTS = ("values", "about", "cached", "used", "expiry")
_MAX_CONNECTIONS = 32
_URL_FORM = 'write "redis://:PASSWORD@HOST:PORT/0", with any / ? # or @ in the password %-encoded'

# KEYS are the layout's, then five for each scope; `s` is the place of a scope's first.
_SCRIPT = f"""
local VALUES, ABOUT, CACHED, USED, EXPIRY = 0, 1, 2, 3, 4
local layout = redis.call('GET', KEYS[1])
if layout and layout ~= '{LAYOUT}' then return redis.error_reply('LAYOUT ' .. layout) end
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function remove(key)
  redis.call('ZREM', KEYS[2 + USED], key)
  redis.call('ZREM', KEYS[2 + EXPIRY], key)
  redis.call('HDEL', KEYS[2 + ABOUT], key)
  redis.call('HDEL', KEYS[2 + CACHED], key)
  return redis.call('HDEL', KEYS[2 + VALUES], key)
end

local function expire()
  for _, key in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2 + EXPIRY], '-inf', now)) do
    remove(key)
  end
end

local function highest(name)
  return tonumber(redis.call('ZREVRANGE', name, 0, 0, 'WITHSCORES')[2]) or 0
end

local function use(s, key)
  redis.call('ZADD', KEYS[s + USED], highest(KEYS[s + USED]) + 1, key)
end

-- A scope in which everything expires is left for Redis to remove.
local function schedule()
  local all = redis.call('ZCARD', KEYS[2 + EXPIRY]) == redis.call('ZCARD', KEYS[2 + USED])
  local last = highest(KEYS[2 + EXPIRY])
  for s = 2, 6 do
    if all then redis.call('PEXPIREAT', KEYS[s], last) else redis.call('PERSIST', KEYS[s]) end
  end
end

local function find(key)
  for s = 2, #KEYS, 5 do
    local value = redis.call('HGET', KEYS[s + VALUES], key)
    local expiry = value and redis.call('ZSCORE', KEYS[s + EXPIRY], key)
    if value and (not expiry or tonumber(expiry) > now) then return value, s end
  end
  return false
end

local ops = {{}}

function ops.get(key, touch)
  local value, s = find(key)
  if value and touch == '1' then use(s, key) end
  return value
end

function ops.put(key, value, about, ttl, most)
  redis.call('SET', KEYS[1], {LAYOUT})
  expire()
  remove(key)
  redis.call('HSET', KEYS[2 + VALUES], key, value)
  if about ~= '' then redis.call('HSET', KEYS[2 + ABOUT], key, about) end
  if ttl ~= '' then redis.call('ZADD', KEYS[2 + EXPIRY], now + math.ceil(ttl * 1000), key) end
  use(2, key)
  local over = most == '' and 0 or redis.call('ZCARD', KEYS[2 + USED]) - most
  if over > 0 then
    for _, old in ipairs(redis.call('ZRANGE', KEYS[2 + USED], 0, over - 1)) do remove(old) end
  end
  schedule()
  return 1
end

function ops.swap(seen, key, ...)
  return (find(key) or '') == seen and ops.put(key, ...) or 0
end

function ops.delete(key)
  expire()
  local gone = remove(key)
  schedule()
  return gone
end

function ops.list(whole)
  local found = {{}}
  for _, key in ipairs(redis.call('HKEYS', KEYS[2 + VALUES])) do
    local value = find(key)
    if value and whole == '1' then
      local about = redis.call('HGET', KEYS[2 + ABOUT], key) or ''
      found[#found + 1] = {{key, value, about, redis.call('HGET', KEYS[2 + CACHED], key) or ''}}
    elseif value then
      found[#found + 1] = key
    end
  end
  return found
end

function ops.cache()
  for at = 2, #ARGV, 4 do
    local key = ARGV[at]
    local about = redis.call('HGET', KEYS[2 + ABOUT], key) or ''
    if find(key) == ARGV[at + 1] and about == ARGV[at + 2] then
      redis.call('HSET', KEYS[2 + CACHED], key, ARGV[at + 3])
    end
  end
  schedule()
end

function ops.clear()
  return redis.call('UNLINK', unpack(KEYS, 2))
end

return ops[ARGV[1]](unpack(ARGV, 2, 7))
"""


def address_of(url: object) -> str:
    """Return the server's address without the password. An error never quotes the URL."""
    try:
        parts = urlsplit(url.strip() if isinstance(url, str) else "")
        if "@" not in parts.path + parts.query + parts.fragment:
            if parts.scheme == "unix" and parts.path:
                return parts.path
            has_database = re.fullmatch("/?[0-9]*", parts.path)
            if parts.scheme in ("redis", "rediss") and parts.hostname and has_database:
                return f"{parts.hostname}:{parts.port or 6379}"
    except ValueError:
        pass
    raise ConfigError("the Redis URL has the wrong form", fix=_URL_FORM, code="redis_url")


async def _notice_closed_connections() -> None:
    """Let the event loop read any closed sockets, so that the pool replaces them."""
    await asyncio.sleep(0)  # The loop polls the sockets, but resumes this task first.
    await asyncio.sleep(0)


class _Link(threading.local):
    """A Redis client and its event loop. Each `asyncio.run` needs a client of its own."""

    loop: asyncio.AbstractEventLoop | None = None
    client: "Redis"
    script: "AsyncScript"


class RedisStore:
    """A memory store in Redis. Each thread connects on its first use."""

    def __init__(self, url: str) -> None:
        self._address = address_of(url)
        self._url = url.strip()
        self._link = _Link()

    async def get(self, scopes: Scopes, key: str, touch: bool) -> bytes | None:
        value: bytes | None = await self._run(scopes, "get", key, int(touch))
        return value

    async def put(
        self, scope: str, key: str, value: bytes, about: bytes, ttl: float | None, most: int | None
    ) -> None:
        await self._run((scope,), "put", key, value, about, ttl or "", most or "")

    async def swap(
        self,
        scopes: Scopes,
        key: str,
        seen: bytes | None,
        value: bytes,
        about: bytes,
        ttl: float | None,
        most: int | None,
    ) -> bool:
        new = (key, value, about, ttl or "", most or "")
        return bool(await self._run(scopes, "swap", seen or "", *new))

    async def delete(self, scope: str, key: str) -> bool:
        return bool(await self._run((scope,), "delete", key))

    async def keys(self, scope: str) -> list[str]:
        return [key.decode() for key in await self._run((scope,), "list", 0)]

    async def entries(self, scope: str) -> list[Entry]:
        return [Entry(key.decode(), *rest) for key, *rest in await self._run((scope,), "list", 1)]

    async def cache(self, scope: str, entries: Sequence[Entry]) -> None:
        await self._run((scope,), "cache", *(part for entry in entries for part in entry))

    async def clear(self, scope: str) -> None:
        for inner in {*await self.scopes(scope), scope}:
            await self._run((inner,), "clear")

    async def scopes(self, within: str = "/") -> list[str]:
        """Return the scopes that have entries, of this one and those inside it."""
        literal = re.sub(r"[][*?\\]", r"\\\g<0>", _PREFIX + within)
        await _notice_closed_connections()
        client = self._connected().client
        with self._explaining():
            names = [name async for name in client.scan_iter(f"{literal}*", count=1000)]
        return list({f"{x.decode().removeprefix(_PREFIX).rpartition('/')[0]}/" for x in names})

    async def expire(self) -> None:
        """Delete the expired entries, which otherwise stay until their scope is next written."""
        for scope in await self.scopes():
            await self.delete(scope, "")

    async def aclose(self) -> None:
        loop, self._link.loop = self._link.loop, None
        if loop is asyncio.get_running_loop():
            await self._link.client.aclose()

    async def _run(self, scopes: Scopes, *arguments: Any) -> Any:
        await _notice_closed_connections()
        script = self._connected().script
        keys = [f"{_PREFIX}{scope}{part}" for scope in scopes for part in _PARTS]
        with self._explaining():
            return await script([f"{_PREFIX}layout", *keys], arguments)

    def _connected(self) -> _Link:
        link = self._link
        if link.loop is not (loop := asyncio.get_running_loop()):
            link.client = self._new_client()
            link.script, link.loop = link.client.register_script(_SCRIPT), loop
        return link

    def _new_client(self) -> "Redis":
        with needing_extra("redis", "memory in Redis"):
            from redis.asyncio import BlockingConnectionPool, Redis
            from redis.asyncio.retry import Retry
            from redis.backoff import NoBackoff

        with self._explaining():
            pool = BlockingConnectionPool.from_url(
                self._url,
                max_connections=_MAX_CONNECTIONS,
                socket_connect_timeout=CONNECT_SECONDS,
                socket_timeout=REPLY_SECONDS,
                retry=Retry(NoBackoff(), 0),  # A swap that is sent twice would say that it failed.
            )
        pool.connection_kwargs["decode_responses"] = False  # A URL may ask, but vectors are bytes.
        return Redis.from_pool(pool)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        import redis

        try:
            yield
            return
        except redis.AuthenticationError:
            code, problem, fix = "password", "refused the password, or wants one", _URL_FORM
        except (redis.ConnectionError, redis.TimeoutError, OSError) as error:
            code, problem = "unreachable", f"cannot be reached ({error})"
            fix = "start the server, or correct its address"
        except redis.RedisError as error:
            code, problem, fix = "refused", f"refused a command ({error})", "see the server's log"
            if found := re.search(r"LAYOUT (\w+)", str(error)):
                code, fix = "newer", "upgrade to a newer Lattice, or use another database"
                problem = f"holds memory in layout {found[1]}, but this Lattice reads {LAYOUT}"
        except (TypeError, ValueError):
            code, problem, fix = "url", "has a URL with an option that is wrong", _URL_FORM
        raise ConfigError(
            f"Redis at {self._address} {problem}", fix=fix, code=f"redis_{code}"
        ) from None
