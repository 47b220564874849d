"""Enters in the ledger the calls of the runs from before it, and the keys of their tools.

It works in short transactions, and gives each run its origin as it enters its calls, so it can be
interrupted, and several processes can do it at once. None starts a run before it is complete.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from lattice.contracts.batches import BatchRecord, RowRecord
from lattice.contracts.effects import CallTool, Failure, Returned, SettleDoubt
from lattice.contracts.journal import Journal
from lattice.contracts.ledger import CallId, Origin
from lattice.contracts.runs import RunRecord
from lattice.lir.errors import JournalError
from lattice.lir.program import Program
from lattice.runtime.ledger.documents import record_older_document
from lattice.runtime.ledger.fingerprints import key_fingerprint
from lattice.runtime.ledger.matching import CallLedger, idempotency_key
from lattice.runtime.ledger.origins import needs_origin, origin_of_row
from lattice.runtime.reading.history import History

_A_COMMIT = 50


def fill_ledger(journal: Journal) -> None:
    """Bring the ledger up to date with the journal, unless it is already."""
    if not journal.ledger.is_filled():
        _Backfill(journal).run()


class _Backfill:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._ledger = journal, CallLedger(journal)
        self._program = lru_cache(lambda hash: Program.model_validate(journal.get_program(hash)))

    def run(self) -> None:
        journal, runs = self._journal, self._runs()
        while chunk := list(islice(runs, _A_COMMIT)):
            with journal.transaction():
                if journal.ledger.is_filled():
                    return None
                for run_id, row in chunk:
                    self._enter_run(run_id, row)
        while True:
            with journal.transaction(durable=True):
                if journal.ledger.is_filled() or not self._enter_keys():
                    return journal.ledger.finish_filling()

    def _runs(self) -> Iterator[tuple[str, tuple[BatchRecord, RowRecord] | None]]:
        """Yield the runs of batches with their rows, and then all runs, originals before forks."""
        batches, cursor = self._journal.batches, None
        while True:
            page = batches.search(None, _A_COMMIT, cursor)
            for batch in page.items:
                if needs_origin(self._program(batch.program)):
                    rows = (row for row in batches.rows(batch.batch_id) if not row.is_repeat)
                    yield from ((row.run_id, (batch, row)) for row in rows if row.run_id)
            if (cursor := page.next) is None:
                break
        for run_id in self._journal.runs.ids():
            yield run_id, None

    def _enter_run(self, run_id: str, place: tuple[BatchRecord, RowRecord] | None) -> None:
        runs = self._journal.runs
        try:
            run = runs.get(run_id)
            if run is None or run.origin or not needs_origin(self._program(run.program)):
                return
            history = History(runs.events(run_id))
        except JournalError as error:
            if error.code != "journal_damaged":
                raise
            return  # One unreadable run must not close the whole journal.
        run.origin = self._origin(run, place)
        runs.set_origin(run_id, run.origin)
        if run.forked_from and (original := runs.get(run.forked_from)):
            run.key = original.key
        for step, (call, is_done) in _calls_that_acted(history).items():
            self._enter_call(run, step, call, is_done)

    def _origin(self, run: RunRecord, place: tuple[BatchRecord, RowRecord] | None) -> Origin:
        if place is None:
            original = self._journal.runs.get(run.forked_from or "")
            return (original and original.origin) or Origin(run.run_id, run.run_id)
        batch, row = place
        name, text = row.cells.get("name"), row.cells.get("text")
        if batch.columns[:2] == ["name", "text"] and row.where == name and text is not None:
            stand_in = record_older_document(self._ledger, run, row.where, text)
            return Origin(batch.batch_id, run.run_id, True, [stand_in], is_document=True)
        return replace(origin_of_row(self._ledger, run.run_id, row.cells), source=batch.batch_id)

    def _enter_call(self, run: RunRecord, step: str, call: CallTool, is_done: bool) -> None:
        assert run.origin is not None
        ledger, program, me = self._ledger, self._program(run.program), CallId(run.run_id, step)
        salts = ledger.salts.of_older_tool(call, program)
        recorded = ledger.fingerprints(run, program).of(step, call, salts).recorded
        recorded |= ledger.of_run(run)
        self._journal.ledger.add(me, run.origin, recorded)
        if not is_done:
            self._journal.ledger.begin(me, recorded, idempotency_key(me, call))
            self._journal.ledger.mark(me, "in_doubt")

    def _enter_keys(self) -> bool:
        """Enter some keys, whose runs may have been pruned. Return False if none was left."""
        store = self._journal.ledger
        keys = store.older_keys(_A_COMMIT)
        for tool, key, entry, result in keys:
            call, me = CallTool(tool, {}, "once", key), entry.call
            own = key_fingerprint(self._ledger.salts.of_older_tool(call, None)[0], key)
            for other in {each.call for each in store.entries(own)} - {me}:
                store.remove(other)  # A person has said since that it did nothing.
            if next(store.entries(own), None) is None:
                store.add(me, Origin(me.run_id, me.run_id), {own: None})
                store.begin(me, [own], idempotency_key(me, call))
            store.mark(me, "done" if entry.state == "done" else "in_doubt")
            if entry.state == "done":
                store.keep_result(me, result)
        return bool(keys)


def _calls_that_acted(history: History) -> dict[str, tuple[CallTool, bool]]:
    """Return, by step, each call that acted or may have, and whether it is known to have."""
    calls: dict[str, tuple[CallTool, bool]] = {}
    for (step, _), each in history.effects.items():
        is_done = isinstance(each.result, Returned)
        if isinstance(each.request, CallTool) and each.may_have_acted:
            calls[step] = each.request, is_done
        elif isinstance(each.request, SettleDoubt) and step in calls:
            if is_done:
                calls[step] = each.request.call, True
            elif isinstance(each.result, Failure):
                del calls[step]
    return calls
