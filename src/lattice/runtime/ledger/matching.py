"""Finds the earlier call that a call would repeat, and records the calls that are new."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from lattice.contracts.effects import CallTool
from lattice.contracts.journal import Journal
from lattice.contracts.ledger import CallId, Entry
from lattice.contracts.runs import RunRecord
from lattice.lir.program import Program
from lattice.lir.values import digest
from lattice.runtime.ledger.data_flow import DataFlow
from lattice.runtime.ledger.fingerprints import (
    Fingerprints,
    RunFingerprints,
    fingerprint,
    origin_of,
    row_hashes,
    split,
)
from lattice.runtime.ledger.salts import Salts

_CANDIDATES = 16
_FLOWS_KEPT = 256


class Match(NamedTuple):
    """An earlier call that stands in the way of a new one."""

    entry: Entry
    is_conflict: bool = False
    """It has the same key, and other arguments."""
    is_unkeyed: bool = False
    """It has no key, and the new one has."""
    is_taken: bool = False
    """Another item of the same list has been taken for it, so the two lists do not line up."""


class CallLedger:
    """One journal's ledger, with what this process has worked out about its tools and programs."""

    def __init__(self, journal: Journal, *, is_read_only: bool = False) -> None:
        self.journal = journal
        self.salts = Salts(journal, is_read_only=is_read_only)
        self._flows: dict[str, DataFlow] = {}

    @cached_property
    def may_have_holds(self) -> bool:
        """Tell whether a restore left holds. None is added while this process runs workflows."""
        return self.journal.holds.since() is not None

    def fingerprints(self, run: RunRecord, program: Program) -> RunFingerprints:
        if program.hash not in self._flows:
            if len(self._flows) >= _FLOWS_KEPT:
                self._flows.clear()
            self._flows[program.hash] = DataFlow(program)
        return RunFingerprints(run, self._flows[program.hash])

    def find(
        self,
        run: RunRecord,
        step: str,
        prints: Fingerprints,
        passed: Collection[CallId] = (),
        is_taken: Callable[[Entry], bool] | None = None,
    ) -> Match | None:
        """Return the call that this one would repeat, if there is one that is not in `passed`.

        Until the transaction ends, no other process records or claims such a call.
        """
        is_fed = run.origin is not None and run.origin.is_fed
        if not (is_fed or run.forked_from or prints.key or prints.unkeyed):
            return None  # It is a new request, with no key.
        ledger, origin = self.journal.ledger, origin_of(run)
        if not (known := ledger.lock(prints.all())) and not run.forked_from:
            return None
        for each in known.intersection(prints.key):
            for entry in ledger.entries(each):
                is_same = entry.detail is None or bool(split(entry.detail) & prints.arguments)
                return Match(entry, is_conflict=not is_same)
        if run.forked_from and (doubt := ledger.unsettled_in(origin, step)):
            return Match(doubt)
        is_redone = step in origin.redo

        def unclaimed(each: bytes, since: int | None) -> Iterator[Entry]:
            if each in known:
                entries = ledger.unclaimed(each, origin, CallId(run.run_id, step), since)
                yield from (entry for entry in entries if entry.call not in passed)

        for each, has_same_key, unless_detail in prints.lookups:
            since = 0 if has_same_key else origin.again if origin.is_fed else None
            if since is None and not run.forked_from:
                continue
            found = list(islice(unclaimed(each, since), _CANDIDATES))
            if unless_detail:
                found = [entry for entry in found if entry.detail != unless_detail]
            if found := [entry for entry in found if not is_redone or entry.state != "done"]:
                best = min(
                    found, key=lambda entry: (entry.state != "done", entry.call.step != step)
                )
                return Match(best, is_unkeyed=each in prints.unkeyed)
            if is_taken and each in known and not is_redone:
                for entry in filter(is_taken, ledger.entries(each)):
                    return Match(entry, is_taken=True)
        for each in () if run.forked_from else prints.place:
            for entry in unclaimed(each, 0):
                return Match(entry, is_conflict=True)
        return None

    def of_run(self, run: RunRecord) -> dict[bytes, bytes | None]:
        """Return what records that a call was made under the run's key, and under its chosen id."""
        salt, recorded = self.salts.of_runs()[0], dict[bytes, bytes | None]()
        if run.key is not None:
            rows = b"".join(fingerprint(salt, each) for each in row_hashes(run))
            recorded[fingerprint(salt, run.workflow, run.key)] = rows
        if run.origin and run.origin.chosen_key:
            recorded[fingerprint(salt, run.origin.chosen_key)] = None
        return recorded

    def has_acted(self, chosen_key: str) -> bool:
        """Tell whether a run with this idempotency key made a call, even if it is pruned."""
        used = (fingerprint(salt, chosen_key) for salt in self.salts.of_runs())
        return any(any(self.journal.ledger.entries(each)) for each in used)

    def user_of_key(self, run: RunRecord) -> tuple[str, bool] | None:
        """Return the first run that made a call under this run's key, and if the rows match."""
        for salt in self.salts.of_runs():
            rows = {fingerprint(salt, each) for each in row_hashes(run)}
            for entry in self.journal.ledger.entries(fingerprint(salt, run.workflow, run.key)):
                return entry.call.run_id, bool(rows & split(entry.detail or b""))
        return None


def idempotency_key(call_id: CallId, call: CallTool) -> str:
    """Return the key that a call is first sent with. Servers may hold it, so it never changes."""
    return digest(list(call_id) if call.key is None else {call.name: call.key})[:32]
