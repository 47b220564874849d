"""Reads an arrival as `lattice run --input` would, and stores it together with its run or batch.

The arrival's record and its run are written in one transaction, so a kill leaves both or neither.
A batch is too large for that. Its arrival is first held, together with the id of the still empty
batch, and whoever retries the arrival fills that batch.
"""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from lattice.contracts.arrivals import HELD, ArrivalRecord, Payload
from lattice.contracts.batches import BatchRecord
from lattice.contracts.notifications import Notice
from lattice.lir.errors import FileError
from lattice.lir.program import Program
from lattice.runtime.actions.batches import may_ask_people, open_batch
from lattice.runtime.actions.caps import Caps
from lattice.runtime.actions.continuing import BatchIdentity
from lattice.runtime.actions.starting import (
    Admission,
    FromFile,
    RunRequest,
    admit,
    input_problem,
    prepare_to_admit,
)
from lattice.runtime.driving.engine import Engine
from lattice.runtime.setup.checking import Runnable
from lattice.runtime.setup.trigger_setup import TriggerSettings
from lattice.runtime.setup.versions import VERSION_LENGTH
from lattice.tables import InputFile, Row, Table
from lattice.tables.table import check_options

_NOT_IN_A_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]')
_LONGEST_NAME = 240


def caps_of(settings: TriggerSettings) -> Caps:
    return Caps.of(settings.max_usd, settings.max_tokens)


def read_row(
    payload: Payload, settings: TriggerSettings, program: Program
) -> tuple[Row | None, list[str]]:
    """Return an arrival's one input, or None if it is a batch, and what reading it warned of.

    It may take long, so call it off the event loop.
    """
    with _opened(payload, settings, program) as table:
        if not (table.single or (table.has_documents and table.total == 1)):
            return None, table.warnings
        (row,) = table
    if row.error:
        raise FileError(row.error)
    if payload.offered and isinstance(row.value, dict):
        declared = program.input.get("properties", {})
        offered = {name: value for name, value in payload.offered.items() if name in declared}
        row = replace(row, value=offered | row.value)
    return row, table.warnings


def require_readable(runnable: Runnable, settings: TriggerSettings) -> None:
    """Raise if every arrival would be refused: for a reading option, or a schedule's input."""
    if settings.cron is None:
        check_options(runnable.program.input, settings.map, settings.locale, settings.encoding)
        return
    from lattice.triggers.schedule import payload_at

    payload = payload_at(datetime.now(UTC).replace(microsecond=0), settings.input)
    row, _ = read_row(payload, settings, runnable.program)
    if problem := row and input_problem(RunRequest(runnable, row.value)):
        raise FileError(problem, fix="give it in the trigger, as in input = { days = 7 }")


@contextmanager
def _opened(payload: Payload, settings: TriggerSettings, program: Program) -> Iterator[Table]:
    """Open a private copy of the content, which nobody can change while it is being read."""
    name = _NOT_IN_A_NAME.sub("_", payload.file_name).encode(errors="replace")[-_LONGEST_NAME:]
    with tempfile.TemporaryDirectory(prefix="lattice-") as folder:
        path = Path(folder, name.decode(errors="ignore").strip(". ") or "input")
        path.write_bytes(payload.content)
        options = settings.map, settings.locale, settings.encoding, settings.sheet
        source = InputFile(path, *options, settings.hidden_rows, settings.mixed_currencies)
        yield source.inputs_of(program)


class Arrivals:
    """Stores arrivals with what they start. Each method leaves one that is settled as it is."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def record(self, arrival: ArrivalRecord, payload: Payload | None = None) -> ArrivalRecord:
        """Store an arrival that starts nothing for now, and return it as it then stands."""
        journal = self._engine.journal
        with journal.transaction(durable=True):
            earlier = journal.triggers.arrival(arrival.trigger, arrival.key)
            if earlier and earlier.state not in HELD:
                return earlier
            arrival = replace(arrival, batch_id=earlier.batch_id if earlier else None)
            journal.triggers.record(arrival, payload)
        return arrival

    def admit_run(
        self, arrival: ArrivalRecord, runnable: Runnable, row: Row, caps: Caps, payload: Payload
    ) -> tuple[ArrivalRecord, Admission | None]:
        """Store the arrival and its run. Raise `FileError` if the workflow cannot take the row."""
        engine, journal = self._engine, self._engine.journal
        is_fed = row.content_hash is not None or not payload.is_request
        origin = FromFile(row.where, None, None, row.cells, row.content_hash)
        origin = replace(origin, unanswerable=payload.unanswerable)
        request = RunRequest(runnable, row.value, caps, origin if is_fed else None)
        # A failed run would use the arrival up, and mending the workflow would not bring it back.
        if problem := input_problem(request):
            raise FileError(problem, fix="mend it, or the workflow's `input`")
        prepare_to_admit(engine, runnable)
        with journal.transaction(durable=True):
            earlier = journal.triggers.arrival(arrival.trigger, arrival.key)
            if earlier and earlier.state not in HELD:
                return earlier, None
            admission = admit(engine, request)
            if admission.is_new and may_ask_people(runnable.program):
                journal.originals.add(admission.run_id, 0, row.originals)
            if not (admission.is_new or admission.carries_on):  # An earlier run has its key.
                journal.notifications.add(Notice(admission.run_id, "repeat", arrival.at))
            arrival = replace(arrival, state="started", run_id=admission.run_id)
            journal.triggers.record(arrival)
        return arrival, admission

    def store_batch(
        self,
        arrival: ArrivalRecord,
        payload: Payload,
        settings: TriggerSettings,
        runnable: Runnable,
    ) -> tuple[ArrivalRecord, BatchRecord | None]:
        """Store the arrival and all its rows. It blocks, so use a thread's own service."""
        engine, journal, caps = self._engine, self._engine.journal, caps_of(settings)
        path = Path(runnable.config or "").parent / (settings.folder or "") / payload.file_name
        begun = journal.batches.get(arrival.batch_id or "")
        if begun and begun.program != runnable.program.hash:
            runnable = engine.stored(begun.program, begun.config)
        with _opened(payload, settings, runnable.program) as table:
            if not table.total:
                return self.record(replace(arrival, state="skipped", note="it has no rows")), None
            identity = BatchIdentity.of(runnable, table)
            with journal.transaction():
                earlier = journal.triggers.arrival(arrival.trigger, arrival.key)
                if earlier and (earlier.state not in HELD or earlier.batch_id != arrival.batch_id):
                    return earlier, None
                batch = begun or open_batch(engine, runnable, path, table, identity, limit=0)[0]
                arrival = replace(arrival, state="waiting", batch_id=batch.batch_id)
                journal.triggers.record(arrival, payload)
            same = BatchIdentity(batch.identity[:-VERSION_LENGTH], batch.identity[-VERSION_LENGTH:])
            batch = open_batch(engine, runnable, path, table, same, caps=caps).batch
        return self.record(replace(arrival, state="started")), batch
