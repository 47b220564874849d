"""Events as rows of the `events` table: `seq`, `at`, `kind`, `step` and `data`.

Small events that are saved together share a row, since a row costs several times what such an
event does. That row has no `kind`, the `seq` of its last event, and the list of them for `data`.
"""

from collections.abc import Iterator, Sequence

from lattice.contracts.events import Event
from lattice.journal.packing import Packer, Unpacker, text_of
from lattice.journal.sql.checksums import seal, unseal
from lattice.journal.sql.database import Row

_GROUP = 64
_SMALL = 200
"""Characters an event. Larger ones go through the packer, which stores a large value once."""


def rows_of(events: Sequence[Event], packer: Packer) -> Iterator[Row]:
    """Yield the rows that store these events."""
    for start in range(0, len(events), _GROUP):
        group = events[start : start + _GROUP]
        text = text_of([(e.at, e.kind, e.step, e.data) for e in group]) if group[1:] else ""
        if text and len(text) <= _SMALL * len(group):
            yield _row(group[-1].seq, group[-1].at, "", "", text)
        else:
            for each in group:
                yield _row(each.seq, each.at, each.kind, each.step, packer.pack(each.data))


def events_in(row: Row, run_id: str, unpacker: Unpacker) -> list[Event]:
    """Return the events that a row holds."""
    last, at, kind, step, sealed = row
    data = unpacker.unpack(unseal(sealed, _place(last, kind, step)))
    group = [(at, kind, step, data)] if kind else data
    return [Event(run_id, seq, *each) for seq, each in enumerate(group, last + 1 - len(group))]


def _row(seq: int, at: float, kind: str, step: str, text: str) -> Row:
    return seq, at, kind, step, seal(text, _place(seq, kind, step))


def _place(seq: int, kind: str, step: str) -> str:
    """Return the columns that the checksum covers, so that a moved row cannot go unnoticed."""
    return f"{seq} {kind} {step} "
