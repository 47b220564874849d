"""Routers' decisions, their rewards, and a snapshot of what each router made of them."""

from lattice.contracts.routers import DecisionRecord, Reward
from lattice.journal.sql.checksums import dump, seal_bytes, unseal_bytes
from lattice.journal.sql.database import Database, Row

# A decision keeps its features until a snapshot holds its reward.
_UNFOLDED = "router = ?1 AND features IS NOT NULL"
_REWARD = """
UPDATE decisions AS this SET reward = ?2, number = 1 + coalesce(
    (SELECT max(number) FROM decisions WHERE router = this.router AND features IS NOT NULL),
    (SELECT number FROM routers WHERE router = this.router),
    0
) WHERE decision_id = ?1 AND number IS NULL"""
_PUT_SNAPSHOT = """
INSERT INTO routers VALUES (?1, ?2, ?3)
ON CONFLICT (router) DO UPDATE SET number = ?2, snapshot = ?3 WHERE routers.number < ?2"""


class SqlRouters:
    """Implements `Routers` in SQL."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, decision: DecisionRecord) -> None:
        self._database.write(
            "INSERT INTO decisions VALUES (?, ?, ?, ?, ?, NULL, NULL, ?)",
            *(decision.decision_id, decision.router, decision.at, decision.agent),
            *(dump(decision.estimates), seal_bytes(decision.features)),
        )

    def reward(self, decision_id: str, reward: float, router: str | None = None) -> bool:
        sql = "SELECT router FROM decisions WHERE decision_id = ?"
        if (its := self._database.value(sql, decision_id)) is None or router not in (None, its):
            return False
        with self._database.transaction():
            self._database.lock("router", its)
            return bool(self._database.change(_REWARD, decision_id, reward))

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
            self._database.lock("router", router)
            self._database.write(_PUT_SNAPSHOT, router, number, seal_bytes(content))
            sql = f"UPDATE decisions SET features = NULL WHERE {_UNFOLDED} AND number <= ?2"
            self._database.write(sql, router, number)

    def prune(self, before: float) -> None:
        is_old = "at < ? AND (number IS NULL OR features IS NULL)"
        routers = f"SELECT DISTINCT router FROM decisions WHERE {is_old}"
        for (router,) in self._database.query(routers, before):
            with self._database.transaction():
                self._database.lock("router", router)
                sql = f"DELETE FROM decisions WHERE router = ? AND {is_old}"
                self._database.write(sql, router, before)


def _reward(row: Row) -> Reward:
    number, agent, features, reward = row
    return Reward(number, agent, unseal_bytes(features), float(reward))
