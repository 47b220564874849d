"""Runs a batch with a `once` tool while workers and servers are killed, and audits the result."""

import random
import time
from collections import Counter
from dataclasses import dataclass, field

from lattice.contracts.event_codec import RUN_RESUMED
from tests.cluster.temporal import wait_until

WORKERS = 3
ENV = {"PAY_SECONDS": "0.15"}


@dataclass
class Audit:
    statuses: Counter
    paid: int
    repeated: list
    lost: list
    """Rows that are neither completed and paid, nor in doubt."""
    take_overs: list = field(default_factory=list)
    """Seconds from a kill or a freeze to another worker's first event, for each run."""


class Chaos:
    def __init__(self, rig, postgres, temporal, rows, seed=0):
        self.rig, self.postgres, self.temporal, self.rows = rig, postgres, temporal, rows
        self.random = random.Random(seed)
        self.take_overs = []

    def run(self, faults):
        """Each fault comes in turn, evenly spread over the batch."""
        rig = self.rig
        self.workers = rig.workers(WORKERS, "--concurrency=4", env=ENV)
        self.command = rig.spawn(
            "run", "pay.yaml", "--input", rig.rows(range(self.rows)), "--concurrency=24"
        )
        for number, fault in enumerate(faults, 1):
            due = self.rows * number // (len(faults) + 1)
            wait_until(lambda due=due: len(rig.noted("returned")) >= due, 180)
            getattr(self, fault)()
        wait_until(self._is_over, 180)
        return self._audit()

    def kill_command(self):
        self.command.kill()

    def kill_worker(self):
        victim = self._strike(lambda worker: worker.kill())
        self.workers.remove(victim)
        self.workers.append(self.rig.worker("--concurrency=4", env=ENV))

    def freeze_worker(self):
        self._strike(lambda worker: worker.freeze()).thaw()

    def restart_temporal(self):
        self.temporal.close()
        self.temporal.start()

    def restart_postgres(self):
        self.postgres.stop(crash=True)
        self.postgres.start()

    def _strike(self, blow):
        """Waits until the runs that the victim had are taken over, and times that."""
        rig, victim = self.rig, self.random.choice(self.workers)

        def under_way():
            returned = {n for (n,) in rig.noted("returned")}
            return {n for n, pid in rig.noted("paid") if pid == victim.pid} - returned

        wait_until(lambda: under_way() or self._is_over())
        blow(victim)
        struck, numbers = time.time(), under_way()
        for run in (run for run in rig.runs() if run.input["n"] in numbers):
            self.take_overs.append(wait_until(lambda run=run: self._resumed(run, struck)) - struck)
        return victim

    def _resumed(self, run, after):
        times = (each.at for each in self.rig.events(run) if each.kind == RUN_RESUMED)
        return next((at for at in times if at > after), None)

    def _is_over(self):
        counts = self.rig.journal.runs.counts()
        return sum(counts.values()) >= self.rows and not counts.get("running")

    def _audit(self):
        runs, payments = self.rig.runs(), self.rig.payments()
        kept = {
            run.input["n"]
            for run in runs
            if run.status == "in_doubt"
            or (run.outcome["value"] == f"receipt {run.input['n']}" and run.input["n"] in payments)
        }
        return Audit(
            Counter(run.status for run in runs),
            len(payments),
            [n for n, times in payments.items() if times > 1],
            sorted(set(range(self.rows)) - kept),
            self.take_overs,
        )
