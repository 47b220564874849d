"""Arrivals at all four triggers while the servers are killed, audited from the outside.

Each arrival's run inserts a row into a table with no unique key, so a second call would show. The
ledger could hold back a second run's call, so the runs are counted too.
"""

import json
import random
import secrets
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from queue import Queue

import httpx2
import sqlalchemy

from tests.api.serving import Server
from tests.cluster.rig import Process
from tests.mail.servers import PASSWORD, mail
from tests.triggers.office import ENV, INPUT, send

POSTING = f"""{INPUT}
nodes:
  post: {{op: TOOL_CALL, tool: post, args: {{arrival: $in.text, run: $ctx.run_id}}}}
output: $in.text
"""
SETTINGS = """
[tools.post]
url_env = "BOOKS"
sql = "INSERT INTO postings (arrival, run) VALUES (:arrival, :run)"

[triggers]
folder = { workflow = "post.yaml", folder = "inbox", settle = "200ms" }
webhook = { workflow = "post.yaml", webhook = "ORDERS_SECRET" }
"""
KINDS = ("file", "mail", "request")
SCHEDULED_SHARE = 0.04
RESENT_SHARE = 0.1
LONGEST_LIFE_SECONDS = 5


@dataclass
class Audit:
    """What came of the arrivals. `lost` and `repeated` name those not posted exactly once."""

    sent: Counter
    resent: int
    statuses: Counter
    lost: list
    repeated: list
    doubts: Counter
    busy_kills: int
    """How many kills came while an arrival was still to be posted."""

    @property
    def is_clean(self):
        is_complete = self.statuses == {"completed": self.sent.total()}
        return is_complete and not self.lost and not self.repeated


def cluster_settings(temporal):
    """Return the sections of lattice.toml for a cluster whose journal's URL is in $JOURNAL."""
    cluster = f'address = "{temporal.address}"\nqueue = "{secrets.token_hex(4)}"'
    return f'[journal]\nurl_env = "JOURNAL"\n[cluster]\n{cluster}'


class Chaos:
    """One server on SQLite or, given the settings of a `cluster`, two servers and two workers."""

    def __init__(self, project, mailbox, books_url, cluster="", seed=0):
        self.project, self.mailbox, self.cluster = project, mailbox, cluster
        self.env = ENV | {"BOOKS": books_url, "MAIL_PASSWORD": PASSWORD}
        self.books = sqlalchemy.create_engine(books_url.replace("ql://", "ql+psycopg://"))
        self.random = random.Random(seed)
        self.servers, self.workers, self.requests = [], [], Queue()
        self.sent, self.resent, self.mails = [], 0, {}
        self.over = threading.Event()

    def run(self, arrivals, kills, patience=120):
        scheduled = [f"time {n}" for n in range(max(1, round(arrivals * SCHEDULED_SHARE)))]
        others = [f"{KINDS[n % 3]} {n}" for n in range(arrivals - len(scheduled))]
        self.ask("CREATE TABLE postings (arrival TEXT, run TEXT)")
        with ExitStack() as stack:
            stack.callback(self.stop)
            self.start(scheduled, first_due=time.time() + min(60, 5 + 3 * kills))
            busy_kills = 0
            for turn in range(kills):
                posted = len(self.postings())
                for name in (share := others[turn::kills]):
                    self.bring(name)
                wanted = posted + self.random.randint(1, len(share) * 3 // 2)
                self.wait_for_postings(min(wanted, posted + len(self.unposted())))
                self.kill(turn)
                busy_kills += bool(self.unposted())
                self.replace_the_dead()
            self.sent += scheduled
            doubts = self.settle(patience)
            return self.audit(doubts, busy_kills)

    def start(self, scheduled, first_due):
        """Each schedule has one time, so that the audit knows what is due whatever the outages."""
        lines = [self.cluster, SETTINGS]
        for n, name in enumerate(scheduled):
            due = datetime.fromtimestamp(first_due + 3 * n, UTC)
            when = f'cron = "{due:%S %M %H %d %m} *", timezone = "UTC"'
            lines.append(f'at{n} = {{ workflow = "post.yaml", {when}, input.text = "{name}" }}')
        lines += ["[triggers.mail]", 'workflow = "post.yaml"', 'every = "1s"', "since = 2020-01-01"]
        self.project.write("lattice.toml", "\n".join([*lines, self.mailbox.settings()]))
        self.project.workflow(POSTING, "post")
        (self.project.folder / "inbox").mkdir()
        self.workers = [self.worker() for _ in range(2 if self.cluster else 0)]
        for _ in range(2 if self.cluster else 1):
            self.servers.append(Server(self.project, env=self.env))
        threading.Thread(target=self.send_requests, daemon=True).start()

    def worker(self):
        return Process(["worker"], self.project.folder, self.env)

    def stop(self):
        self.over.set()
        self.requests.put(None)
        for process in [*self.workers, *(each.process for each in self.servers)]:
            process.kill()
            process.communicate()
        self.books.dispose()

    def bring(self, name):
        """Deliver an arrival, and sometimes an earlier one again."""
        self.sent.append(name)
        self.deliver(name)
        if self.random.random() < RESENT_SHARE:
            self.resent += 1
            self.deliver(self.random.choice(self.sent))

    def deliver(self, name):
        if name.startswith("file"):
            self.project.write(f"inbox/{name}, {self.resent}.txt", name)
        elif name.startswith("mail"):
            self.mailbox.deliver(self.mails.setdefault(name, mail(name)))
        else:
            self.requests.put(name)

    def send_requests(self):
        """Send each request until a server accepts it, as a webhook's sender does."""
        for name in iter(self.requests.get, None):
            while not self.is_accepted(name) and not self.over.wait(0.1):
                pass
            self.over.wait(0.1)

    def is_accepted(self, name):
        server, body = random.choice(self.servers), json.dumps({"text": name}).encode()
        with suppress(httpx2.TransportError):
            return send(server, "webhook", name, body).is_success
        return False

    def wait_for_postings(self, count):
        give_up = time.monotonic() + LONGEST_LIFE_SECONDS
        while (
            self.ask("SELECT count(*) FROM postings")[0][0] < count and time.monotonic() < give_up
        ):
            time.sleep(0.01)

    def kill(self, turn):
        """Kill the oldest server. On a cluster only workers post, so one dies every fifth time."""
        self.servers[0].process.kill()
        if self.workers and turn % 5 == 0:
            self.workers[0].kill()
            self.workers.pop(0).wait()
            self.workers.append(self.worker())
        self.servers[0].process.communicate()

    def replace_the_dead(self):
        self.servers = [*self.servers[1:], Server(self.project, env=self.env)]

    def settle(self, patience):
        """Resolve each call in doubt by the table, until all is done or nothing more happens."""
        doubts, seen, give_up = Counter(), None, 0
        while True:
            time.sleep(1)
            runs = self.runs()
            for run in (each for each in runs if each["status"] == "in_doubt"):
                acted = run["run_id"] in {run_id for _, run_id in self.postings()}
                verdict = {"verdict": "done", "result": {"rows": [], "count": 1}}
                body = verdict if acted else {"verdict": "retry"}
                path = f"/runs/{run['run_id']}/resolve"
                self.servers[0].api.post(path, json=body, params={"wait": 30}).raise_for_status()
                doubts[body["verdict"]] += 1
            statuses = Counter(each["status"] for each in runs)
            if statuses != seen:
                seen, give_up = statuses, time.monotonic() + patience
            elif time.monotonic() > give_up or (
                set(statuses) == {"completed"} and not self.unposted() and self.requests.empty()
            ):
                return doubts

    def audit(self, doubts, busy_kills):
        runs = self.runs()
        posted = Counter(name for name, _ in self.postings())
        details = (self.servers[0].api.get(f"/runs/{each['run_id']}").json() for each in runs)
        ran = Counter(each["input"]["text"].strip() for each in details)
        for log in self.project.folder.glob("*.log"):
            assert "Traceback" not in log.read_text(), log.read_text()[-4000:]
        return Audit(
            sent=Counter(name.split()[0] for name in self.sent),
            resent=self.resent,
            statuses=Counter(each["status"] for each in runs),
            lost=[name for name in self.sent if not (posted[name] and ran[name])],
            repeated=[name for name in self.sent if max(posted[name], ran[name]) > 1],
            doubts=doubts,
            busy_kills=busy_kills,
        )

    def runs(self):
        found, params = [], {"limit": 500}
        while params.get("cursor", True):
            page = self.servers[0].api.get("/runs", params=params).json()
            found += page["items"]
            params["cursor"] = page["next"]
        return found

    def unposted(self):
        return set(self.sent) - {name for name, _ in self.postings()}

    def postings(self):
        return [(name.strip(), run) for name, run in self.ask("SELECT arrival, run FROM postings")]

    def ask(self, sql):
        with self.books.begin() as connection:
            result = connection.exec_driver_sql(sql)
            return result.all() if result.returns_rows else []
