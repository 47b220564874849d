"""The pool of connections, with their settings and time-outs."""

import logging
import time
from contextlib import suppress
from typing import Any, Self, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from lattice.journal.postgres.address import PostgresUrl, wrong_form

SCHEMA = "lattice"
IDLE_SECONDS = 3
"""The server ends a transaction that pauses this long, so a frozen process holds up nobody."""
BUSY_SECONDS = 10

_FIRST_CONNECT_SECONDS = 5
_RECONNECT_SECONDS = 2.0
_SILENCE_SECONDS = 5
"""A statement may well take longer, so the server is then asked whether it is still working."""
_MOST_CONNECTIONS = 4
_NO_ANSWER = "it does not answer"

_T = TypeVar("_T")

# A machine that has vanished sends no refusal, so silence must end a connection too.
_UNLESS_GIVEN = {
    "application_name": "lattice",
    "connect_timeout": _FIRST_CONNECT_SECONDS,
    "keepalives_idle": 2,
    "keepalives_interval": 1,
    "keepalives_count": 3,
    "tcp_user_timeout": 5000,
}
_SETTINGS = {
    "search_path": SCHEMA,
    "idle_in_transaction_session_timeout": f"{IDLE_SECONDS}s",
    "lock_timeout": f"{BUSY_SECONDS}s",
    "tcp_user_timeout": "5s",
    "extra_float_digits": "1",
    "jit": "off",
}


def _applying_settings(connection: psycopg.Connection[Any], *, is_local: bool) -> str:
    """Write the SQL that applies our settings to the session, or to one transaction alone.

    It has no query, since a transaction could not choose another isolation level after one.
    """
    # A commit that a crash could undo might be the only record of a call, so each is flushed.
    ((flushing,),) = connection.execute("SHOW synchronous_commit")
    settings = _SETTINGS | {"synchronous_commit": "on" if flushing == "off" else flushing}
    scope = "LOCAL" if is_local else "SESSION"
    whose = "TRANSACTION" if is_local else "SESSION CHARACTERISTICS AS TRANSACTION"
    statements = [
        f"SET {whose} ISOLATION LEVEL READ COMMITTED",
        *(f"SET {scope} {name} = '{value}'" for name, value in settings.items()),
    ]
    return "".join(f"{statement};\n" for statement in statements)


# The pool logs each failure, which the caller is about to report.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class Pool:
    """The few connections that one journal keeps open."""

    def __init__(self, address: PostgresUrl) -> None:
        try:
            given = conninfo_to_dict(address.url)
        except (psycopg.ProgrammingError, UnicodeError):
            raise wrong_form() from None
        own = {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}
        self._settings: dict[str, Any] = _UNLESS_GIVEN | given | own
        self._failure: Exception | None = None
        self.preamble = b""
        """What each transaction must begin with. A pooler may give it any session of the server."""
        self._patience = _FIRST_CONNECT_SECONDS + 0.5
        pool = self

        class Connection(psycopg.Connection[Any]):
            @classmethod
            def connect(cls, *args: Any, **kwargs: Any) -> Self:
                try:
                    connection = super().connect(*args, **kwargs)
                    if _is_pooled(connection):
                        pool.preamble = _applying_settings(connection, is_local=True).encode()
                    else:
                        connection.execute(_applying_settings(connection, is_local=False))
                except (psycopg.Error, UnicodeError) as error:
                    pool._failure = error
                    raise
                return connection

            def wait(self, gen: PQGen[_T], *args: Any, **kwargs: Any) -> _T:
                try:
                    return super().wait(_while_working(gen, pool._settings), *args, **kwargs)
                except psycopg.errors.ConnectionTimeout:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(_NO_ANSWER) from None

        self._pool: ConnectionPool[psycopg.Connection[Any]] = ConnectionPool(
            connection_class=Connection,
            kwargs=self._settings,
            min_size=0,
            max_size=_MOST_CONNECTIONS,
            num_workers=1,
            reconnect_timeout=0,  # The next caller tries again, with no back-off to wait out.
            open=True,
        )

    def take(self) -> psycopg.Connection[Any]:
        give_up, earlier = time.monotonic() + self._patience, self._failure
        while True:
            with suppress(PoolTimeout):
                connection = self._pool.getconn(timeout=0.02)
                if _is_open(connection):
                    self._patience = _RECONNECT_SECONDS
                    return connection
                self.give_back(connection)
                continue
            if self._failure is not earlier:
                raise psycopg.OperationalError(str(self._failure))
            if time.monotonic() > give_up:
                raise psycopg.OperationalError(_NO_ANSWER)

    def give_back(self, connection: psycopg.Connection[Any]) -> None:
        self._pool.putconn(connection)

    def close(self) -> None:
        self._pool.close(timeout=0.1)


def _while_working(exchange: PQGen[_T], settings: dict[str, Any]) -> PQGen[_T]:
    """Wait for the server, or raise `ConnectionTimeout` if it ignores a new connection too."""
    heard_at = time.monotonic()
    try:
        wanted = next(exchange)
        while True:
            if not (ready := (yield wanted)) and time.monotonic() - heard_at > _SILENCE_SECONDS:
                _knock(settings)
                heard_at = time.monotonic()
            elif ready:
                heard_at = time.monotonic()
            wanted = exchange.send(ready)
    except StopIteration as end:
        result: _T = end.value
        return result


def _knock(settings: dict[str, Any]) -> None:
    try:
        psycopg.connect(**settings).close()
    except psycopg.errors.ConnectionTimeout:
        raise
    except psycopg.OperationalError:
        pass  # A refusal, as for too many connections, is a sign of life.


def _is_pooled(connection: psycopg.Connection[Any]) -> bool:
    """Tell whether a pooler is in between. It greets its clients with a made-up process id."""
    actual = connection.execute("SELECT pg_backend_pid()").fetchone()
    return actual != (connection.info.backend_pid,)


def _is_open(connection: psycopg.Connection[Any]) -> bool:
    """Tell, with no round trip, whether the connection is still open."""
    try:
        connection.pgconn.consume_input()
        connection.pgconn.consume_input()
    except psycopg.OperationalError:
        connection.close()
    return not connection.closed
