"""A hash of all that a program's answers depend on, outside the program itself.

That is the models, the embedder, and the settings and code of the tools and agents that it calls.
Keys, prices and rate limits are left out, since they change no answer.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from lattice.lir.values import Json, digest
from lattice.models.hosted import HostedModel
from lattice.models.local import LocalModel
from lattice.runtime.memory.memory_setup import is_search
from lattice.runtime.setup.checking import Runnable
from lattice.runtime.setup.tool_settings import McpSettings, ToolSettings
from lattice.tools.agent import PythonAgent
from lattice.tools.environment import VARIABLE
from lattice.tools.python import PythonTool
from lattice.tools.sources import Sources
from lattice.util.secret_variables import names_a_secret

VERSION_LENGTH = 16


def version_of(runnable: Runnable) -> str:
    """Return the hash of the set-up that would now run this program."""
    bindings, sources = runnable.bindings, Sources()
    folder = bindings.folder or Path.cwd()
    parts = [*_models(runnable, folder, sources), *_tools(runnable, folder, sources)]
    # This process still runs the code that it loaded, so its answers are not the edited code's.
    edits = (edited for file in sources.files for _, edited in _stamps(file))
    is_behind = any(bindings.loaded_at < edited <= time.time_ns() for edited in edits)
    return digest([parts, sorted(sources.hashes), is_behind and str(bindings.loaded_at)])[
        :VERSION_LENGTH
    ]


def _models(runnable: Runnable, folder: Path, sources: Sources) -> Iterator[Json]:
    program, classes = runnable.program, sorted(runnable.model_classes())
    for paced in map(runnable.bindings.model, classes):
        profile = paced.profile
        yield [profile.name, profile.context_tokens]
        if isinstance(paced.model, LocalModel):
            yield str(_stamps(folder / Path(profile.model_id or "").expanduser()))
        elif not isinstance(paced.model, HostedModel):
            sources.add(paced.model.complete)
    if classes or len(program.agents) > 1 or any(map(is_search, program.tools.values())):
        embedder = runnable.bindings.config.embedder
        yield embedder.identity
        for name in (embedder.model, embedder.multilingual or embedder.model):
            yield str(_stamps(folder / Path(name.removeprefix("local:")).expanduser()))


def _tools(runnable: Runnable, folder: Path, sources: Sources) -> Iterator[Json]:
    bindings, program = runnable.bindings, runnable.program
    agents = {**bindings.agents, **runnable.own_agents}
    for agent in map(agents.get, sorted(program.agents)):
        if isinstance(agent, PythonAgent):
            sources.add(agent.agent)
    for name in sorted(program.tools):
        if isinstance(tool := runnable.tools[name], PythonTool):
            sources.add(tool.function)
        elif settings := bindings.config.tools.get(name):
            yield _expanded(settings)
            if settings.table:
                yield str(_stamps(settings.table_path(folder)))
        elif server := bindings.config.mcp.get(name.partition(".")[0]):
            yield _expanded(server)
            _add_command(server.command, folder, sources)


def _expanded(settings: ToolSettings | McpSettings) -> Json:
    """Return the settings, with the values of the variables in them that are not secrets."""
    written = settings.model_dump_json(exclude_defaults=True)
    names = [*VARIABLE.findall(written), *settings.headers_env.values()]
    names += filter(None, [getattr(settings, "url_env", None)])
    hidden = {*settings.secrets_env, *filter(names_a_secret, names)}
    return [written, [os.environ.get(name) for name in names if name not in hidden]]


def _add_command(command: list[str], folder: Path, sources: Sources) -> None:
    """Add the scripts that start an MCP server, but not a data file that it is given."""
    for before, word in pairwise(["", *command]):
        if before == "-m":
            sources.add_module(f"{word}.__main__", folder)
        elif word.endswith((".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh")):
            sources.add_file(folder / word, folder=(folder / word).parent)


def _stamps(path: Path) -> list[tuple[int, int]]:
    """Return the size and time of a file, or of each in a folder. Weights are too large to hash."""
    with suppress(OSError):
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        return [(f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]
    return []
