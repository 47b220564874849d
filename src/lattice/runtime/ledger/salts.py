"""Gives each tool the salt that its calls are hashed with, which is what identifies it.

A tool keeps its salt when its name changes, and gets another when its name is given to something
else. It has more than one only where two journals have been merged.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress

from lattice.contracts.effects import CallTool
from lattice.contracts.journal import Journal
from lattice.contracts.ledger import KnownTool
from lattice.contracts.tools import BoundTool, ToolIdentity
from lattice.lir.errors import ConfigError
from lattice.lir.program import Program
from lattice.lir.values import digest
from lattice.runtime.ledger.fingerprints import SIZE
from lattice.runtime.setup.checking import Runnable
from lattice.tools.identity import is_gone, was_renamed

_AGENT = "agent "
_RUNS = KnownTool("", "runs", "", b"")
"""Stands for no tool. Its salt is for the keys of workflows, and for documents."""


class Salts:
    """Looks up and remembers the salts of one journal's tools."""

    def __init__(self, journal: Journal, *, is_read_only: bool = False) -> None:
        self._journal, self._is_read_only = journal, is_read_only
        self._known: dict[tuple[str, str], list[bytes]] = {}

    def of_runs(self) -> list[bytes]:
        return self._salts(_RUNS)

    def of_tool(self, runnable: Runnable, call: CallTool, tool: BoundTool) -> list[bytes]:
        name, identity = _name(call), tool.identity
        if (salts := self._known.get((name, identity.target))) is not None:
            return salts
        agents = {**runnable.bindings.agents, **runnable.own_agents}

        def beside(other: str) -> ToolIdentity | None:
            """Return what another name now stands for, if that is set up here."""
            found = agents if other.startswith(_AGENT) else runnable.tools
            with suppress(KeyError, ConfigError):
                return found[other.removeprefix(_AGENT)].identity
            return None

        outline = _outline(runnable.program, call)
        return self._salts(
            KnownTool(name, identity.target, identity.code, b""),
            lambda known: _same_tools(known, name, identity, beside, outline),
        )

    def of_older_tool(self, call: CallTool, program: Program | None) -> list[bytes]:
        """Return the salts for a call of an older journal, which recorded only the tool's name."""
        return self._salts(KnownTool(_name(call), "", _outline(program, call), b""))

    def _salts(
        self, tool: KnownTool, same: Callable[[list[KnownTool]], Iterator[KnownTool]] | None = None
    ) -> list[bytes]:
        if tool[:2] not in self._known:
            ledger = self._journal.ledger
            with self._journal.transaction():
                known = ledger.tools()
                own = [each.salt for each in known if each[:2] == tool[:2]]
                others = [each.salt for each in same(known)] if same else []
                salts = list(dict.fromkeys(own + others)) or [secrets.token_bytes(SIZE)]
                for salt in () if self._is_read_only else salts:
                    if salt not in own:
                        ledger.add_tool(tool._replace(salt=salt))
            self._known[tool[:2]] = salts
        return self._known[tool[:2]]


def _same_tools(
    known: list[KnownTool],
    name: str,
    identity: ToolIdentity,
    beside: Callable[[str], ToolIdentity | None],
    outline: str,
) -> Iterator[KnownTool]:
    """Yield the known tools that are this one, under another name or from an older journal."""
    is_new_name = all(each.name != name for each in known)
    is_known = any(each[:2] == (name, identity.target) for each in known)
    for each in known:
        if not each.target:
            if any(k.target and (k.name, k.salt) == (each.name, each.salt) for k in known):
                continue  # Its name has been given to a tool already.
            if each.name == name:
                yield each
            elif is_new_name:
                other = beside(each.name)
                if other == identity or (other is None and each.code == outline):
                    yield each
        elif is_known:
            continue
        elif each.target == identity.target:
            if _is_alike(each, beside(each.name), identity):
                yield each
        elif was_renamed(ToolIdentity(each.target, each.code), identity):
            later = {k.target for k in known if k.salt == each.salt} - {"", identity.target}
            if all(map(is_gone, later)):  # It may have been renamed before.
                yield each


def _is_alike(known: KnownTool, other: ToolIdentity | None, identity: ToolIdentity) -> bool:
    """Tell whether a tool with this one's target, under another name, is the same tool."""
    if other is not None and other.target == identity.target:
        return bool(other.variant == identity.variant)
    return known.code == identity.code or not identity.target.endswith("<lambda>")


def _name(call: CallTool) -> str:
    return _AGENT + call.name if call.agent else call.name


def _outline(program: Program | None, call: CallTool) -> str:
    """Hash what an older journal knows of a tool besides its name."""
    if program is None:
        return ""
    signature = (program.agents if call.agent else program.tools)[call.name]
    arguments = signature.arguments.get("properties")
    return digest([program.name, arguments, signature.result, signature.description])[:16]
