"""A project folder, used the way a person would use it."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from typer.testing import CliRunner

from lattice import Workflow
from lattice.cli import app

COMMAND = [sys.executable, "-m", "lattice.cli"]


@dataclass
class Said:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def line(self):
        (only,) = self.lines
        return only


@dataclass
class Project:
    folder: Path

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def read_lines(self, name):
        path = self.folder / name
        return path.read_text(encoding="utf-8-sig").splitlines() if path.exists() else []

    def workflow(self, text, name="flow"):
        """Writes NAME.yaml, with the two lines that every workflow begins with."""
        path = self.write(f"{name}.yaml", f"lattice: 1\nname: {name}\n{dedent(text)}")
        return Workflow.load(path)

    def lattice(self, *args, stdin=None):
        """Runs a command in this process. A traceback fails the test."""
        result = CliRunner().invoke(app, list(map(str, args)), stdin, catch_exceptions=False)
        return Said(result.exit_code, result.stdout, result.stderr)

    def spawn(self, *args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*COMMAND, *map(str, args)], cwd=self.folder, **pipes | options)
