"""Arrivals at all four triggers of a real server that keeps being killed: is each posted once?"""

import os
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.common import parser_for, table
from tests.cluster.temporal import TemporalServer
from tests.journal.postgres import Postgres
from tests.mail.servers import Authority, Dovecot
from tests.support import Project
from tests.triggers.chaos import Chaos, cluster_settings


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--arrivals", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cluster", action="store_true", help="two servers and two workers")
    options, began = parser.parse_args(), time.monotonic()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        dovecot = stack.enter_context(closing(Dovecot(Authority(folder))))
        dovecot.start()
        books, cluster = f"sqlite:///{folder}/books.db", ""
        if options.cluster:
            postgres = stack.enter_context(Postgres())
            temporal = stack.enter_context(closing(TemporalServer(folder)))
            temporal.start()
            books, os.environ["JOURNAL"] = postgres.new_database(), postgres.new_database()
            cluster = cluster_settings(temporal)
        chaos = Chaos(Project(folder), dovecot.new_mailbox(), books, cluster, options.seed)
        audit = chaos.run(options.arrivals, options.kills)
    rows = [
        ["arrivals", dict(audit.sent)],
        ["delivered a second time", audit.resent],
        ["kills; those with arrivals still to post", f"{options.kills}; {audit.busy_kills}"],
        ["runs", dict(audit.statuses)],
        ["calls in doubt, by verdict", dict(audit.doubts)],
        ["lost", audit.lost],
        ["run or posted twice", audit.repeated],
    ]
    print(table(["", f"in {time.monotonic() - began:.0f} s"], rows))
    raise SystemExit(not audit.is_clean)


if __name__ == "__main__":
    main()
