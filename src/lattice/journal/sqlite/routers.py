"""Routers' decisions, their rewards, and a snapshot of what each router made of them."""

import sqlite3

from lattice.contracts.journal import DecisionRecord, Reward
from lattice.journal.sqlite.database import Database
from lattice.journal.sqlite.seals import dump, seal_bytes, unseal_bytes

# A decision keeps its features until a snapshot holds its reward.
_UNFOLDED = "router = ?1 AND features IS NOT NULL"
_REWARD = """
UPDATE decisions AS this SET reward = ?2, number = 1 + coalesce(
    (SELECT max(number) FROM decisions WHERE router = this.router AND features IS NOT NULL),
    (SELECT number FROM routers WHERE router = this.router),
    0
) WHERE decision_id = ?1 AND router = coalesce(?3, router) AND number IS NULL"""
_PUT_SNAPSHOT = """
INSERT INTO routers VALUES (?1, ?2, ?3)
ON CONFLICT (router) DO UPDATE SET number = ?2, snapshot = ?3 WHERE number < ?2"""


class SqliteRouters:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, decision: DecisionRecord) -> None:
        self._database.change(
            "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, NULL, NULL, ?)",
            *(decision.decision_id, decision.router, decision.at, decision.agent),
            *(dump(decision.estimates), seal_bytes(decision.features)),
        )

    def reward(self, decision_id: str, reward: float, router: str | None = None) -> bool:
        return bool(self._database.change(_REWARD, decision_id, reward, router))

    def rewards(self, router: str, after: int) -> list[Reward]:
        sql = (
            f"SELECT number, agent, features, reward FROM decisions WHERE {_UNFOLDED}"
            " AND number > ?2 ORDER BY number"
        )
        return list(self._database.decode(_reward, self._database.query(sql, router, after)))

    def snapshot(self, router: str, after: int) -> tuple[int, bytes] | None:
        sql = "SELECT number, snapshot FROM routers WHERE router = ? AND number > ?"
        rows = self._database.query(sql, router, after)
        return next(self._database.decode(lambda row: (row[0], unseal_bytes(row[1])), rows), None)

    def put_snapshot(self, router: str, number: int, content: bytes) -> None:
        with self._database.transaction():
            self._database.change(_PUT_SNAPSHOT, router, number, seal_bytes(content))
            sql = f"UPDATE decisions SET features = NULL WHERE {_UNFOLDED} AND number <= ?2"
            self._database.change(sql, router, number)

    def prune(self, before: float) -> None:
        sql = "DELETE FROM decisions WHERE at < ? AND (number IS NULL OR features IS NULL)"
        self._database.change(sql, before)


def _reward(row: sqlite3.Row) -> Reward:
    number, agent, features, reward = row
    return Reward(number, agent, unseal_bytes(features), float(reward))
