"""One project on a cluster, with workers in processes of their own."""

import os
import secrets
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

from lattice.runtime.storage.journal_setup import open_journal
from tests.cluster.temporal import wait_until
from tests.support import COMMAND, Project

TOOLS = {"look": ("look", "read"), "pay": ("pay", "once")}


class Process(subprocess.Popen):
    def __init__(self, args, folder, env):
        self.log = folder / f"{secrets.token_hex(4)}.log"
        with self.log.open("w") as log:
            command = [*COMMAND, *map(str, args)]
            super().__init__(command, cwd=folder, env=os.environ | env, stdout=log, stderr=log)

    @property
    def said(self):
        return self.log.read_text()

    def wait_to_say(self, text):
        wait_until(lambda: text in self.said or self.poll() is not None)
        assert text in self.said, self.said
        return self

    def freeze(self):
        self.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.send_signal(signal.SIGCONT)


class Rig:
    def __init__(self, folder, database_url, temporal_address, model_url=None):
        self.folder, self.shop = folder, folder / "shop"
        self.shop.mkdir(parents=True)
        self.env = {"SHOP": str(self.shop), "RIG_DATABASE": database_url}
        self.cluster = {"address": temporal_address, "queue": f"q{secrets.token_hex(4)}"}
        self.model_url = model_url
        self.processes = []
        self.project = self.machine("desk")
        self.journal = open_journal(database_url, with_outbox=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()
        self.journal.close()

    def machine(self, name, *, tools=TOOLS, has_model=True, model="", **cluster):
        """A copy of the project at a path of its own."""
        project = Project(self.folder / name)
        shutil.copytree(Path(__file__).parent / "project", project.folder, dirs_exist_ok=True)
        lines = ["[journal]", 'url_env = "RIG_DATABASE"', "[tools]"]
        for tool, (function, effect) in tools.items():
            lines.append(f'{tool} = {{ python = "shop:{function}", effect = "{effect}" }}')
        if self.model_url and has_model:
            lines += ["[models.SMALL_EXEC]", 'model = "openai:stand-in"', model]
            lines += [f'base_url = "{self.model_url}"', "usd_per_mtok = [1, 1]"]
        if settings := self.cluster | cluster:
            lines += ["[cluster]", *(f"{key} = {value!r}" for key, value in settings.items())]
        project.write("lattice.toml", "\n".join(lines))
        return project

    def spawn(self, *args, project=None, **env):
        self.processes.append(Process(args, (project or self.project).folder, self.env | env))
        return self.processes[-1]

    def workers(self, count, *args, env=None, **machine):
        names = [f"machine{len(self.processes) + number}" for number in range(count)]
        projects = [self.machine(name, **machine) for name in names]
        started = [self.spawn("worker", *args, project=each, **env or {}) for each in projects]
        return [each.wait_to_say("Working on") for each in started]

    def worker(self, *args, **options):
        return self.workers(1, *args, **options)[0]

    def rows(self, numbers, name="rows.csv"):
        return self.project.write(name, "n\n" + "".join(f"{n}\n" for n in numbers))

    def noted(self, name):
        """What the tools wrote there: a list of numbers for each line."""
        return [list(map(int, line.split())) for line in Project(self.shop).read_lines(name)]

    def payments(self):
        return Counter(n for n, _ in self.noted("paid"))

    def hold(self, name="hold"):
        (self.shop / name).touch()

    def let_go(self, name="hold"):
        (self.shop / name).unlink()

    def runs(self):
        return list(self.journal.runs.latest(None))

    def events(self, run):
        return list(self.journal.runs.events(run.run_id))

    def wait_for(self, status, count=1):
        """The runs, once that many have this status."""

        def found():
            runs = [run for run in self.runs() if run.status == status]
            return runs if len(runs) >= count else None

        return wait_until(found)
