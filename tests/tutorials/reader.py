"""Types a tutorial's commands into one shell, as its reader would.

Each `sh` block must succeed. If a `text` block comes next, with no prose between them, each of its
lines must have been printed. In such a line, `…` stands for anything, and spacing does not count.
"""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.api.serving import eventually
from tests.local.support import TINY

TUTORIALS = Path(__file__).parents[2] / "docs" / "tutorials"

_BLOCK = re.compile(r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
# A test takes the smallest model and a free port. Status 3 only says that something waits.
_PRELUDE = f"""
set -e -o pipefail
lattice() {{
    case $1 in
        init) set -- "$@" --model local:{TINY} ;;
        serve) set -- "$@" --port 0 ;;
    esac
    {shlex.quote(sys.executable)} -m lattice.cli "$@" || [ $? = 3 ]
}}
"""


class Reader:
    """Follows docs/tutorials/NAME.md in a folder. On exit, no block may be left untyped."""

    def __init__(self, name, folder):
        page = (TUTORIALS / f"{name}.md").read_text(encoding="utf-8")
        sections = re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", page, re.DOTALL | re.MULTILINE)
        self._blocks = {title: _BLOCK.findall(text) for title, text in sections}
        assert sum(map(len, self._blocks.values())) == page.count("```sh\n")
        self._log, self._typed = folder / ".shell.log", 0
        env = {name: value for name, value in os.environ.items() if name != "LATTICE_HOME"}
        with self._log.open("a") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": log, "stderr": log, "encoding": "utf-8"}
            self._shell = subprocess.Popen(["bash"], cwd=folder, env=env, process_group=0, **pipes)
        self.type(_PRELUDE)

    @property
    def printed(self):
        """All that has been printed so far, by commands in the background too."""
        return self._log.read_text(encoding="utf-8", errors="replace")

    def follow(self, title, **placeholders):
        """Type the blocks under a `##` heading, and return what they printed.

        `REQUEST="ask_1"` replaces a word that the page tells its reader to replace.
        """
        printed = ""
        for commands, shown in self._blocks.pop(title):
            for word, value in placeholders.items():
                commands = re.sub(rf"\b{word}\b", shlex.quote(value), commands)
            said = self.type(commands)
            for line in shown.splitlines():
                pattern = ".*".join(map(re.escape, "".join(line.split()).split("…")))
                assert re.search(pattern, re.sub(r"[^\S\n]", "", said)), f"no `{line}` in:\n{said}"
            printed += said
        return printed

    def type(self, commands):
        """Run commands in the shell, and return what they printed."""
        self._typed += 1
        start, mark = len(self.printed), f"[end of block {self._typed}]"
        print(f"{{\n{commands}\n}} </dev/null\necho '{mark}'", file=self._shell.stdin, flush=True)
        eventually(lambda: mark in self.printed or self._shell.poll() is not None, 300)
        said, ended, _ = self.printed[start:].partition(mark)
        assert ended, f"{commands}\nfailed:\n{said}"
        return said

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        with suppress(ProcessLookupError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.communicate()
        assert "Traceback" not in self.printed, self.printed
        assert error or not [title for title, blocks in self._blocks.items() if blocks]
