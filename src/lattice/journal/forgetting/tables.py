"""Searches each of a journal's tables for a customer, and then erases what it found."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

from lattice.contracts.arrivals import HELD, Payload
from lattice.contracts.runs import UNFINISHED
from lattice.journal.forgetting import runs
from lattice.journal.forgetting.findings import Findings
from lattice.journal.forgetting.programs import without_examples_of
from lattice.journal.sql import SqlJournal
from lattice.journal.sql.checksums import dump, load
from lattice.journal.sql.database import PAGE, Row, marks
from lattice.lir.errors import JournalError
from lattice.lir.values import Json, compact, parse
from lattice.text.mentions import Mentions

_ROW = "batch_id = ? AND number = ?"
_ARRIVAL = "trigger_name = ? AND key = ?"
_SKIP = f"UPDATE arrivals SET state = 'skipped' WHERE {_ARRIVAL} AND state IN {HELD}"
_UNUSED_ORIGINALS = """
DELETE FROM originals
WHERE NOT EXISTS (SELECT 1 FROM row_originals WHERE row_originals.hash = originals.hash)"""


class JournalErasure:
    """One journal's part in forgetting a customer: `find`, and then `erase`.

    It keeps the keys of what it finds, and nothing of the rest.
    """

    def __init__(
        self, journal: SqlJournal, mentions: Mentions, findings: Findings, *, is_live: bool
    ) -> None:
        """`is_live` is False for a journal that has been set aside, where nothing will go on."""
        self._journal, self._tables = journal, journal.tables
        self._mentions, self._findings, self._is_live = mentions, findings, is_live
        self.unfinished_runs: list[str] = []
        self._runs: dict[str, str] = {}
        """The runs to erase, each with its mention."""
        self._with_examples: list[str] = []
        self._rows: set[tuple[str, int]] = set()
        self._programs: list[str] = []
        self._statements: list[tuple[str, Row]] = []

    def find(self, in_payload: Callable[[Payload], str | None]) -> None:
        self._find_rows()
        self._find_requests()
        self._find_arrivals(in_payload)
        self._find_runs()
        self._find_results_and_signals()
        self._find_names()
        for digest, document in self.programs():
            if without_examples_of(self._mentions, document) != document:
                self._programs.append(digest)
                self._findings.add("stored programs' examples", document["name"], digest[:12])

    def programs(self) -> Iterator[tuple[str, dict[str, Json]]]:
        for (digest,) in self._scan("programs", "hash"):
            yield digest, self._journal.get_program(digest)

    def erase(self) -> None:
        journal, mentions = self._journal, self._mentions
        for row in self._rows:
            self._erase_row(*row)
        with journal.transaction():
            for sql, values in self._statements:
                self._tables.write(sql, *values)
        for digest in self._programs:
            document = without_examples_of(mentions, journal.get_program(digest))
            sql = "UPDATE programs SET document = ? WHERE hash = ?"
            self._tables.write(sql, zlib.compress(compact(document).encode()), digest)
        busy = [x for x in self._with_examples if not runs.erase_examples(journal, x, mentions)]
        # Newest first, so that after an interruption a fork is never left without its original.
        for run_id in reversed(self._runs):
            if not runs.erase_run(journal, run_id, mentions, is_live=self._is_live):
                busy.append(run_id)
        self._findings.left += [f"{each} is running: forget again once it stops" for each in busy]
        with journal.transaction():
            self._tables.lock("prune")
            self._tables.write(_UNUSED_ORIGINALS)
        journal.memory.expire()
        journal.search_index.clear()

    def compact(self) -> None:
        """Rewrite the journal's files, whose free space still holds what was erased."""
        try:
            self._journal.compact()
        except JournalError as error:
            problem = f"its free space was not cleared, as {error.message}: forget again"
            self._findings.left.append(f"{self._tables.name}: {problem}")

    def _find_rows(self) -> None:
        columns = "place, error, cells, input"
        for batch_id, number, *texts, cells, given in self._scan(
            "batch_rows", "batch_id, number", columns
        ):
            if found := self._mentions.in_value([*texts, self._load(cells), self._load(given)]):
                self._add_row(batch_id, number, found)
        for batch_id, number, _, name, reading in self._scan(
            "row_originals", "batch_id, number, place", "name, reading", page=16
        ):
            text, _ = parse(zlib.decompress(reading).decode())
            if found := self._mentions.in_value([name, text]):
                self._findings.add("originals", name, found)
                if self._journal.runs.get(batch_id):  # A trigger's run has no batch.
                    self._add_run(batch_id, found)
                self._add_row(batch_id, number, found)

    def _add_row(self, batch_id: str, number: int, mention: str) -> None:
        if (batch_id, number) in self._rows:
            return
        self._rows.add((batch_id, number))
        sql = f"SELECT run_id, place FROM batch_rows WHERE {_ROW}"
        for run_id, place in self._tables.query(sql, batch_id, number):
            self._findings.add("rows of batches", place, mention)
            if run_id:
                self._add_run(run_id, mention)
            elif self._is_live and not self._journal.batches.is_cancelled(batch_id, number):
                self._findings.unfinished.append(f"{place} in {batch_id} has not begun")

    def _add_run(self, run_id: str | None, mention: str) -> None:
        while run_id and run_id not in self._runs:
            self._runs[run_id] = mention
            run_id = self._tables.value("SELECT forked_from FROM runs WHERE run_id = ?", run_id)

    def _erase_row(self, batch_id: str, number: int) -> None:
        """Blank a row that has no run. One that has is blanked with its run, or not at all."""
        with self._journal.transaction():
            if run_id := self._journal.batches.run_of(batch_id, number):
                self._add_run(run_id, "")  # It may have begun since it was found.
            else:
                self._tables.write(f"DELETE FROM row_originals WHERE {_ROW}", batch_id, number)
                self._tables.write(f"{runs.BLANK_ROW} WHERE {_ROW}", batch_id, number)

    def _find_requests(self) -> None:
        columns = "run_id, assignee, answered_by, asked, answer, approvals"
        for _, run_id, assignee, by, *sealed in self._scan("requests", "request_id", columns):
            content = runs.content_of(list(map(self._load, sealed)))
            if found := self._mentions.in_value([assignee, by, *content]):
                self._add_run(run_id, found)

    def _find_runs(self) -> None:
        known, self._runs = self._runs, {}
        for run in self._journal.runs.latest(None):
            if run.run_id in known:
                found: runs.Mention | None = runs.Mention(known[run.run_id], is_example=False)
            elif run.forked_from in self._runs:
                found = runs.Mention(f"a fork of {run.forked_from}", is_example=False)
            else:
                found = runs.mention_in(self._journal, run, self._mentions)
            if found and found.is_example:
                self._with_examples.append(run.run_id)
                self._findings.add("other runs' prompts", run.run_id, found.text)
            elif found:
                self._runs[run.run_id] = ""
                self._findings.add("runs", run.run_id, found.text)
                if self._is_live and run.status in UNFINISHED:
                    self.unfinished_runs.append(run.run_id)
                    self._findings.unfinished.append(f"{run.run_id} is {run.status}")

    def _find_arrivals(self, in_payload: Callable[[Payload], str | None]) -> None:
        """Find arrivals and what they started, which may lack the file's path or the subject."""
        columns = "state, run_id, batch_id, label, note"
        for *key, state, run_id, batch_id, label, note in self._scan(
            "arrivals", "trigger_name, key", columns
        ):
            in_label = self._mentions.in_text(label)
            found = in_label or self._mentions.in_value(note)
            if not found and state in HELD and (payload := self._journal.triggers.payload(*key)):
                found = in_payload(payload)
            if not found:
                continue
            self._findings.add("arrivals", key[0], label)
            if run_id and self._journal.runs.get(run_id):
                self._add_run(run_id, found)  # The arrival is blanked with it, or not at all.
                continue
            if in_label:
                sql = "SELECT number FROM batch_rows WHERE batch_id = ?"
                for (number,) in self._tables.query(sql, batch_id):
                    self._add_row(batch_id, number, in_label)
            self._then(f"{runs.BLANK_ARRIVAL} WHERE {_ARRIVAL}", *key)
            self._then(_SKIP, *key)
            self._then(f"DELETE FROM arrival_payloads WHERE {_ARRIVAL}", *key)
            if state in HELD and self._is_live:
                self._findings.unfinished.append(f"{label} is held by the trigger {key[0]}")

    def _find_results_and_signals(self) -> None:
        for run_id, step, result in self._scan("key_results", "run_id, step", "result"):
            if found := self._mentions.in_value(self._load(result)):
                self._findings.add("keys' results", run_id, found)
                self._then("DELETE FROM key_results WHERE run_id = ? AND step = ?", run_id, step)
        for signal_id, *texts, data in self._scan("signals", "signal_id", "key, problem, data", 16):
            if found := self._mentions.in_value([*texts, self._load(data)]):
                self._findings.add("signals", signal_id, found)
                self._then(f"{runs.BLANK_SIGNAL} WHERE signal_id = ?", signal_id)

    def _find_names(self) -> None:
        """Find the names of batches' files and columns, and the errors that may quote anything."""
        for batch_id, source, sealed in self._scan("batches", "batch_id", "source, columns"):
            columns = self._load(sealed)
            if found := self._mentions.in_value([source, columns]):
                self._findings.add("names of batches' files", batch_id, found)
                source, *columns = (
                    runs.ERASED if self._mentions.in_text(x) else x for x in (source, *columns)
                )
                sql = "UPDATE batches SET source = ?, columns = ? WHERE batch_id = ?"
                self._then(sql, source, dump(columns), batch_id)
        for table in ("triggers", "destinations"):
            for name, error in self._scan(table, "name", "last_error"):
                if found := self._mentions.in_value(error):
                    self._findings.add("last errors", name, found)
                    self._then(
                        f"UPDATE {table} SET last_error = ? WHERE name = ?", runs.ERASED, name
                    )

    def _then(self, sql: str, *values: object) -> None:
        self._statements.append((sql, values))

    def _load(self, sealed: str | None) -> Json:
        with suppress(ValueError):
            return load(sealed)
        raise self._tables.damaged()

    def _scan(self, table: str, key: str, columns: str = "", page: int = PAGE) -> Iterator[Row]:
        """Yield a table's rows, each beginning with its unique key, a page at a time."""
        select = f"SELECT {key}{', ' * bool(columns)}{columns} FROM {table}"
        order, width = f"ORDER BY {key} LIMIT {page}", key.count(",") + 1
        rows = self._tables.query(f"{select} {order}")
        while rows:
            yield from rows
            last = rows[-1][:width]
            rows = self._tables.query(f"{select} WHERE ({key}) > ({marks(last)}) {order}", *last)
