"""Decides whether a run is about a customer, and rewrites it without them.

A run that mentions them anywhere but in a prompt is erased whole, since the rest of it is about
them too. A prompt's other text comes from the program, so a mention that is only there is an
example, and only that example is erased.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lattice.contracts.codec import outcome_json
from lattice.contracts.event_codec import encode
from lattice.contracts.events import Event, RunSettled, Status
from lattice.contracts.outcomes import FORGOTTEN, Outcome
from lattice.contracts.runs import FINISHED, RunRecord
from lattice.journal.packing import Packer
from lattice.journal.sql import SqlJournal
from lattice.journal.sql.checksums import dump, seal
from lattice.journal.sql.event_rows import rows_of
from lattice.journal.sql.unread import BY_ALL
from lattice.lir.values import Json
from lattice.text.mentions import Mentions

ERASED = "[forgotten]"
BLANK_ROW = (
    f"UPDATE batch_rows SET place = 'row ' || (number + 1), error = '{ERASED}',"
    f" cells = '{dump({})}', input = '{dump(None)}', content_hash = NULL"
)
BLANK_ARRIVAL = "UPDATE arrivals SET label = '', note = NULL"
BLANK_SIGNAL = (
    f"UPDATE signals SET key = '', problem = NULL, data = '{dump(None)}',"
    " request_id = coalesce(request_id, 'dropped')"
)
"""Its id stays, so that sending it again does nothing."""

_OUTCOME = Outcome.failed(FORGOTTEN, "its content was erased on request")
_VALUES = frozenset({"value", "args", "input", "expected"})
"""Only under these is a number the user's. Elsewhere it counts attempts, tokens or money."""
_NOT_TEXT = frozenset({"messages", "schema", "step", "steps", "of_step"})
_OF_RUN = (
    f"{BLANK_SIGNAL} WHERE request_id IN (SELECT request_id FROM requests WHERE run_id = ?1)",
    "DELETE FROM requests WHERE run_id = ?1",
    "DELETE FROM row_originals WHERE batch_id = ?1",
    "DELETE FROM row_originals WHERE (batch_id, number) IN"
    " (SELECT batch_id, number FROM batch_rows WHERE run_id = ?1)",
    f"{BLANK_ROW} WHERE run_id = ?1",
    f"{BLANK_ARRIVAL} WHERE coalesce(batch_id, run_id) = ?1",
    "DELETE FROM decisions WHERE decision_id BETWEEN ?1 || '/' AND ?1 || '0'",
    "UPDATE runs SET key = NULL, origin = NULL WHERE run_id = ?1",
)


class Mention(NamedTuple):
    """Where a run mentions a customer."""

    text: str
    is_example: bool


def mention_in(journal: SqlJournal, run: RunRecord, mentions: Mentions) -> Mention | None:
    senders = run.origin and run.origin.unanswerable
    if found := mentions.in_value([run.input, run.key, senders, *content_of(run.outcome)]):
        return Mention(found, is_example=False)
    content: list[Json] = []
    prompts: list[str] = []
    for event in journal.runs.events(run.run_id):
        content += content_of(event.data)
        prompts += [text for _, text in _messages_of(event)]
    if found := mentions.in_value(content):
        return Mention(found, is_example=False)
    return Mention(found, is_example=True) if (found := mentions.in_value(prompts)) else None


def content_of(record: Json) -> Iterator[Json]:
    """Yield the parts of an event, a request or an outcome that may come from a user."""
    if isinstance(record, str):
        yield record
    elif isinstance(record, list):
        for item in record:
            yield from content_of(item)
    elif isinstance(record, dict):
        for name, item in record.items():
            if name in _VALUES:
                yield item
            elif name not in _NOT_TEXT:
                yield from content_of(item)


def erase_run(journal: SqlJournal, run_id: str, mentions: Mentions, *, is_live: bool) -> bool:
    """Leave only a run's ids, times, status and cost. Return False if it may still be going on.

    `is_live` is False for a journal that has been set aside, where nothing will go on.
    """
    with journal.transaction(run_id=run_id):
        if (run := journal.runs.get(run_id)) is None:
            return True
        if is_live and (run.status not in FINISHED or journal.runs.is_owned(run_id)):
            return False
        events = list(journal.runs.events(run_id))
        # Other runs may get the result of a keyed look-up that had nothing to do with the customer.
        shared = {each.step for each in events if _request_of(each).get("effect") == "read"}
        shared -= {each.step for each in events if mentions.in_value([*content_of(each.data)])}
        sql = "SELECT step FROM key_results WHERE run_id = ?"
        steps = {step for (step,) in journal.tables.query(sql, run_id)} - shared
        sql = "DELETE FROM key_results WHERE run_id = ? AND step = ?"
        journal.tables.write_each(sql, [(run_id, step) for step in steps])
        for sql in _OF_RUN:
            journal.tables.write(sql, run_id)
        status: Status = run.status if run.status in ("completed", "repeat") else "failed"
        kind, data = encode(RunSettled(status))
        kept = events[:1]
        kept.append(Event(run_id, len(kept), events[-1].at if events else 0.0, kind, "", data))
        blank = replace(run, input=None, status=status, outcome=outcome_json(_OUTCOME))
        _rewrite(journal, blank, kept)
    return True


def erase_examples(journal: SqlJournal, run_id: str, mentions: Mentions) -> bool:
    """Erase the customer from a run's prompts. Return False if a process is driving it."""
    with journal.transaction(run_id=run_id):
        if journal.runs.is_owned(run_id):
            return False
        if run := journal.runs.get(run_id):
            events = journal.runs.events(run_id)
            _rewrite(journal, run, [_without_examples(each, mentions) for each in events])
    return True


def _without_examples(event: Event, mentions: Mentions) -> Event:
    messages, erased = _messages_of(event), set[int]()
    for at, (role, text) in enumerate(messages):
        if mentions.in_text(text):  # An example is a question and its answer.
            erased |= {at, at + {"user": 1, "assistant": -1}.get(role, 0)}
    if not erased:
        return event
    kept = [[role, ERASED if at in erased else text] for at, (role, text) in enumerate(messages)]
    return replace(event, data=event.data | {"request": _request_of(event) | {"messages": kept}})


def _request_of(event: Event) -> dict[str, Json]:
    return event.data.get("request") or {}


def _messages_of(event: Event) -> Sequence[Sequence[str]]:
    return _request_of(event).get("messages") or ()


def _rewrite(journal: SqlJournal, run: RunRecord, events: Sequence[Event]) -> None:
    """Store a run's values anew, so that it uses none of the pieces that it had."""
    tables = journal.tables
    number = tables.value("SELECT id FROM runs WHERE run_id = ?", run.run_id)
    for table in ("events", "pieces" if journal.is_shared else "piece_uses"):
        tables.write(f"DELETE FROM {table} WHERE run = ?", number)
    packer = Packer(tables.pieces(number))
    rows = [(number, *row) for row in rows_of(events, packer)]
    tables.write_each("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", rows)
    tables.write(
        f"UPDATE runs SET input = ?, outcome = ?, status = ?, event_count = ?, unread = {BY_ALL}"
        " WHERE id = ?",
        *(seal(packer.pack(run.input)), seal(packer.pack(run.outcome))),
        *(run.status, len(events), number),
    )
