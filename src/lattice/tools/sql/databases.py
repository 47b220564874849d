"""What differs between databases: opening one, beginning a transaction, and reading its errors."""

import re
import sqlite3
import time
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import sqlalchemy
from sqlalchemy import URL, Connection, Engine
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError

from lattice.contracts.tools import NotSetUp
from lattice.lir.values import parse
from lattice.tools.sql.statement import MAX_CONNECTIONS

Cause = Literal["not_set_up", "read_only", "timeout", "unavailable", "rejected"]

_PLACE_KEYS = ("host", "port", "dbname", "service", "options", "unix_socket")
_STATES: tuple[tuple[str, Cause], ...] = (
    ("25006|0A000", "read_only"),
    ("57014|55P03", "timeout"),
    ("28...|3D000|42P01|42703|42601|42501", "not_set_up"),
    ("(08|40|53|57|58)...", "unavailable"),
    (".....", "rejected"),
)
"""By PostgreSQL's SQLSTATE."""
_MESSAGES: tuple[tuple[str, Cause], ...] = (
    ("readonly database|read only transaction", "read_only"),
    ("^interrupted", "timeout"),
    ("no such (table|column|function)|no column named|syntax error", "not_set_up"),
    ("unable to open database|not a database|access denied|login failed", "not_set_up"),
    ("authentication failed|no password|pg_hba|(database|role) .* does not exist", "not_set_up"),
)
"""For SQLite, other databases, and a failure to connect, which has no SQLSTATE."""


def address(url: str, owner: str) -> URL:
    try:
        parsed = sqlalchemy.make_url(url)
    except (ArgumentError, ValueError):  # Their messages may quote the password.
        parsed = None
    # After a bare @ in the password, the rest of it would be taken for the host.
    if parsed is None or url.split(":", 2)[-1].count("@") > 1:
        fix = "write postgresql://user:password@host/name, with %40 for an @, or sqlite:///erp.db"
        raise NotSetUp(f"the URL of {owner} is not a database's", fix=fix)
    is_postgres = parsed.drivername in ("postgres", "postgresql")
    return parsed.set(drivername="postgresql+psycopg") if is_postgres else parsed


def place_of(url: URL) -> list[object]:
    """Return what says which database this is, and stays when its user or driver changes."""
    if url.get_backend_name() == "sqlite":
        return ["sqlite", Path(url.database or "").as_posix()]
    port = None if url.port in (5432, 3306) else url.port
    return [url.get_backend_name(), url.host, port, url.database, *map(url.query.get, _PLACE_KEYS)]


def open_engine(url: URL, folder: Path, seconds: float, owner: str) -> Engine:
    options: dict[str, object] = {"pool_size": 2, "max_overflow": MAX_CONNECTIONS - 2}
    options |= {"pool_timeout": seconds, "pool_pre_ping": True, "hide_parameters": True}
    if url.get_backend_name() == "sqlite":
        # With `mode=rw`, a mistyped name is an error and not a new, empty database.
        file = f"file:{quote((folder / Path(url.database or '').expanduser()).as_posix())}"
        url = URL.create("sqlite", database=file, query={"mode": "rw", "uri": "true"})
        options = {"poolclass": sqlalchemy.NullPool, "hide_parameters": True}
        options["connect_args"] = {"timeout": seconds, "isolation_level": None}
    elif url.drivername == "postgresql+psycopg":
        options["json_deserializer"] = lambda text: parse(bytes(text).decode())
        # A statement that is prepared on the server would not survive PgBouncer.
        waits = {"connect_timeout": max(2, int(seconds)), "prepare_threshold": None}
        options["connect_args"] = waits
    try:
        return sqlalchemy.create_engine(url, **options)
    except (NoSuchModuleError, ImportError) as error:
        wanted = getattr(error, "name", None)
        package = '"psycopg[binary]"' if wanted == "psycopg" else "its SQLAlchemy driver"
        problem = f"{owner} has no driver for {url.drivername}"
        raise NotSetUp(problem, fix=f"install {package} with pip") from None


def begin(connection: Connection, deadline: float, *, is_read: bool) -> None:
    """Begin a transaction that ends by the deadline. It is rolled back unless it is committed."""
    name, run = connection.dialect.name, connection.exec_driver_sql
    if name == "sqlite":
        own = connection.connection.driver_connection
        assert isinstance(own, sqlite3.Connection)
        own.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        run("PRAGMA query_only = ON" if is_read else "PRAGMA foreign_keys = ON")
        run("BEGIN" if is_read else "BEGIN IMMEDIATE")
    elif is_read and name in ("postgresql", "mysql", "mariadb", "oracle"):
        run("SET TRANSACTION READ ONLY")
    if name == "postgresql":
        run(f"SET LOCAL statement_timeout = {max(1, int(1000 * (deadline - time.monotonic())))}")


def always_rolls_back(url: URL) -> bool:
    """Tell whether all that is not committed is undone. MySQL's MyISAM tables, for one, are not."""
    return url.get_backend_name() in ("sqlite", "postgresql")


def was_refused(error: DBAPIError) -> bool:
    """Tell whether the database itself answered a commit by saying that it had rolled back."""
    state = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", "")
    refusals = "(22|23|P0)...|40001|40P01|SQLITE_(BUSY|CONSTRAINT).*"
    return not error.connection_invalidated and re.fullmatch(refusals, state) is not None


def cause_of(error: DBAPIError) -> Cause:
    if state := getattr(error.orig, "sqlstate", None):
        return next(cause for pattern, cause in _STATES if re.fullmatch(pattern, state))
    for pattern, cause in _MESSAGES:
        if re.search(pattern, str(error.orig), re.IGNORECASE):
            return cause
    may_pass = error.connection_invalidated or isinstance(error, sqlalchemy.exc.OperationalError)
    return "unavailable" if may_pass else "rejected"
