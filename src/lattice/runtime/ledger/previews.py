"""Tells which of the calls that a dry run lists have been made before."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from lattice.contracts.effects import CallTool
from lattice.contracts.events import WouldCall
from lattice.contracts.ledger import CallId
from lattice.contracts.runs import RunRecord
from lattice.lir.errors import ConfigError
from lattice.lir.nodes import AgentCall
from lattice.runtime.ledger.fingerprints import origin_of
from lattice.runtime.ledger.matching import CallLedger
from lattice.runtime.reading.history import without_items
from lattice.runtime.setup.checking import Runnable


class RepeatPreview:
    """Reads the real ledger, and keeps in memory the claims that a real run would record."""

    def __init__(self, ledger: CallLedger) -> None:
        self._ledger = ledger
        self._claimed: defaultdict[str, set[CallId]] = defaultdict(set)
        self._found: dict[CallId, str | None] = {}

    def repeat_of(
        self, run: RunRecord, runnable: Runnable, step: str, listed: WouldCall
    ) -> str | None:
        """Return the run that has made the call, or may have."""
        if listed.args is None or (me := CallId(run.run_id, step)) in self._found:
            return self._found.get(CallId(run.run_id, step))
        ledger, program, match = self._ledger, runnable.program, None
        is_agent = isinstance(dict(program.graph.walk())[without_items(step)], AgentCall)
        call = CallTool(listed.tool, listed.args, "once", listed.key, agent=is_agent)
        if (origin := run.origin) and origin.again:  # Its epoch is the dry journal's.
            run = replace(run, origin=replace(origin, is_fed=False))
        claimed = self._claimed[origin_of(run).source]
        with suppress(ConfigError):  # A dry run does not need a tool's host or secrets.
            salts = ledger.salts.of_tool(runnable, call, runnable.tool(call))
            prints = ledger.fingerprints(run, program).of(step, call, salts)
            match = ledger.find(run, step, prints, claimed)
        self._found[me] = None
        if match and not match.is_conflict:
            claimed.add(match.entry.call)
            self._found[me] = match.entry.call.run_id
        return self._found[me]
