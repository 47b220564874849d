"""Has a database plan a statement, which finds a wrong name or a missing right and runs nothing."""

import time

import sqlalchemy
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from lattice.contracts.tools import NotSetUp
from lattice.tools.sql import databases
from lattice.tools.sql.statement import Statement


def plan(engine: Engine, statement: Statement, seconds: float) -> str:
    """Say how far the statement could be tried, with NULL for each parameter, or raise."""
    is_connected, untried = False, "connected; its statement cannot be tried without a call"
    text = sqlalchemy.text(f"EXPLAIN {statement.text}")
    for name in statement.lists:
        text = text.bindparams(sqlalchemy.bindparam(name, expanding=True))
    values = {name: [None] if name in statement.lists else None for name in statement.parameters}
    try:
        with engine.connect() as connection:
            databases.begin(connection, time.monotonic() + seconds, is_read=True)
            is_connected = True
            if statement.verb == "CALL" or engine.dialect.name not in ("sqlite", "postgresql"):
                return untried
            connection.execute(text, values).close()
    except DBAPIError as error:
        # PostgreSQL cannot always tell a NULL's type, where a real value would have one.
        if is_connected and databases.cause_of(error) == "rejected":
            return untried
        said = str(error.orig).strip().partition("\n")[0]
        raise NotSetUp(said, fix="correct its `sql`, its URL or the database") from None
    return "connected, and the database accepts its statement"
