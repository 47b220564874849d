"""Models' rate limits, by the database's clock.

Requests are counted in slices of the window, so a turn costs the same however high the limit is.
"""

import time

from lattice.contracts.rate_limits import RateLimit
from lattice.journal.sql.database import Database

_SLICES = 120
_HOLDS_KNOWN_SECONDS = 1.0

_NOW = "extract(epoch FROM clock_timestamp())::float8"
_STANDING = f"""
SELECT {_NOW}, coalesce(next_at, 0), coalesce(held_until, 0),
    array(SELECT ARRAY[slice, requests, tokens] FROM turns WHERE model = ?1 ORDER BY slice)
FROM (SELECT) AS one LEFT JOIN paces ON model = ?1"""
_COUNT = """
INSERT INTO turns VALUES (?1, ?2, 1, ?3) ON CONFLICT (model, slice)
DO UPDATE SET requests = turns.requests + 1, tokens = turns.tokens + ?3"""
_SPACE = """
INSERT INTO paces (model, next_at) VALUES (?1, ?2) ON CONFLICT (model) DO UPDATE SET next_at = ?2"""
_HOLD = f"""
INSERT INTO paces (model, held_until) VALUES (?, {_NOW} + ?) ON CONFLICT (model)
DO UPDATE SET held_until = greatest(paces.held_until, excluded.held_until)"""


class PostgresLimits:
    """The rate limits that all users of one database keep together."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held_until: dict[str, float] = {}
        self._holds_known_until = 0.0

    def take_turn(self, model: str, tokens: int, pace: RateLimit) -> tuple[float, int]:
        width = pace.window / _SLICES
        with self._database.transaction():
            self._need_not_last()
            self._database.lock("pace", model)
            now, next_at, held_until, slices = self._database.query(_STANDING, model)[0]
            ticket = int(now / width)
            slices = [each for each in slices if each[0] >= ticket - _SLICES]
            due = max(held_until, next_at - pace.burst)
            too_many = pace.requests and sum(each[1] for each in slices) >= pace.requests
            too_long = pace.tokens and sum(each[2] for each in slices) + tokens > pace.tokens
            if slices and (too_many or too_long):  # One that is too long by itself goes alone.
                due = max(due, (slices[0][0] + _SLICES + 1) * width)
            if due > now:
                return due - now, 0
            sql = "DELETE FROM turns WHERE model = ? AND slice < ?"
            self._database.write(sql, model, ticket - _SLICES)
            self._database.write(_COUNT, model, ticket, tokens)
            if pace.requests:
                self._database.write(_SPACE, model, max(next_at, now) + pace.window / pace.requests)
            return 0.0, ticket

    def recount(self, model: str, ticket: int, more_tokens: int) -> None:
        with self._database.transaction():
            self._need_not_last()
            sql = "UPDATE turns SET tokens = tokens + ? WHERE model = ? AND slice = ?"
            self._database.write(sql, more_tokens, model, ticket)

    def hold(self, model: str, seconds: float) -> None:
        self._database.write(_HOLD, model, seconds)

    def held_for(self, model: str) -> float:
        if (now := time.monotonic()) >= self._holds_known_until:
            sql = f"SELECT model, held_until - {_NOW} FROM paces WHERE held_until > {_NOW}"
            self._held_until = {name: now + left for name, left in self._database.query(sql)}
            self._holds_known_until = now + _HOLDS_KNOWN_SECONDS
        return max(self._held_until.get(model, now) - now, 0.0)

    def _need_not_last(self) -> None:
        """Skip this commit's flush to disk, since every worker waits for its lock."""
        self._database.write("SET LOCAL synchronous_commit = off")
