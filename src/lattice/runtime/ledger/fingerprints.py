"""The hashes by which a call is recorded and recognised.

A call is known by its *arguments* and, if those say nothing of the row, by the row as well. Where
an argument may vary between runs of one row, the call is also known by its *basis*: the other
arguments, and the part of the row that the varying ones were worked out from.

A row is known by its cells. It is also known by its input, but only to rows with other columns: two
tickets that differ in a cell which the workflow does not read are still two tickets.

Keys divide calls further. Calls under different keys are different calls, but one with a key and
one without are the same if their arguments are, so adding or removing a key repeats nothing.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from lattice.contracts.effects import CallTool
from lattice.contracts.ledger import Origin
from lattice.contracts.runs import RunRecord
from lattice.lir.values import Json, as_text, canonical, digest
from lattice.runtime.ledger.canonical import canonical_value
from lattice.runtime.ledger.data_flow import CallTrace, DataFlow, Fields, Trace, parts
from lattice.runtime.reading.history import without_items

SIZE = 16

_ITEM_NUMBER = re.compile(r"\[(\d+)\]")
_SETTERS = frozenset({"memory.set"})
"""A later row may mean to put back a value that an earlier one set, so the row always counts."""


class Lookup(NamedTuple):
    """A fingerprint to look for, and whose calls it may find."""

    fingerprint: bytes
    has_same_key: bool = False
    """It finds calls under this one's key, which hold for single runs and despite `--again`."""
    unless_detail: bytes | None = None
    """It does not find the calls that were recorded with this `Entry.detail`."""


class _Form(NamedTuple):
    """One way to describe a call."""

    value: Json
    is_by_input: bool = False
    """The run's input stands for its row, which holds only among rows with other columns."""


@dataclass(slots=True)
class Fingerprints:
    """All the hashes of one call."""

    recorded: dict[bytes, bytes | None] = field(default_factory=dict)
    """What it is recorded under, each with its `Entry.detail`."""
    lookups: list[Lookup] = field(default_factory=list)
    """The surest first."""
    unkeyed: list[bytes] = field(default_factory=list)
    """For a keyed call, those of the lookups that find calls with no key."""
    key: list[bytes] = field(default_factory=list)
    """Of the call's own key."""
    arguments: set[bytes] = field(default_factory=set)
    """What must have come with that key before, one of them at least."""
    place: list[bytes] = field(default_factory=list)
    """Of the workflow's key and the step, where any other call is a conflict."""

    def all(self) -> set[bytes]:
        sought = (each.fingerprint for each in self.lookups)
        return {*self.recorded, *self.key, *self.place, *sought}


def fingerprint(salt: bytes, *values: Json) -> bytes:
    return hashlib.blake2b(canonical(values).encode(), digest_size=SIZE, key=salt).digest()


def split(detail: bytes) -> set[bytes]:
    """Return the hashes in an `Entry.detail`."""
    return {detail[at : at + SIZE] for at in range(0, len(detail), SIZE)}


def origin_of(run: RunRecord) -> Origin:
    return run.origin or Origin(run.run_id, run.run_id)


def row_hashes(run: RunRecord) -> list[str]:
    """Return the hashes that identify a run's row. Rows that share one are the same row."""
    origin = origin_of(run)
    if origin.is_document:  # Its text depends on its reader, and its name on where it lies.
        return list(origin.contents)
    return [digest(canonical_value(run.input)), *origin.contents]


class RunFingerprints:
    """Works out the fingerprints of one run's calls."""

    def __init__(self, run: RunRecord, flow: DataFlow) -> None:
        self._run, self._flow = run, flow
        origin = origin_of(run)
        self._is_document, self._columns = origin.is_document, origin.columns.encode() or None

    def trace(self, step: str) -> CallTrace:
        return self._flow.call(without_items(step))

    def arguments(self, call: CallTool) -> dict[str, Json]:
        """Return the call's canonical arguments."""
        return dict(canonical_value(call.args, self._flow.schema(call)))

    def item_values(self, step: str, call: CallTool) -> dict[str, Json]:
        """Return the arguments that come from an item of a list that was written, less prose."""
        traces = self.trace(step).arguments
        return {
            name: value
            for name, value in self.arguments(call).items()
            if parts(each := traces.get(name, frozenset()), "item")
            and not parts(each, "prose", "run")
        }

    def of(self, step: str, call: CallTool, salts: Sequence[bytes]) -> Fingerprints:
        """Return a call's fingerprints. It is recorded with the first salt, and sought with all."""
        run, trace, args = self._run, self.trace(step), self.arguments(call)
        forms = [] if call.effect == "read" else self._forms(step, call, trace, args)
        keys = [key for key in dict.fromkeys((call.key, run.key)) if key is not None]
        # A key that is read from a document, or by a model, may come out otherwise for one row.
        loose_keys = [
            ["key from", parts(each, "carries", "text", "answer"), row]
            for each in (trace.key, self._flow.key if run.key else frozenset())
            if forms and self._varies(each) and not parts(each, "run")
            for row in self._rows
        ]
        firm = self._firm(trace, args) if loose_keys else None
        prints = Fingerprints()
        details = [(each.value, self._columns if each.is_by_input else None) for each in forms]
        for salt in reversed(salts):
            unkeyed, keyed = (
                {fingerprint(salt, kind, value): detail for value, detail in details}
                for kind in ("no key", "some key")
            )
            own = [fingerprint(salt, "under", key, each.value) for each in forms for key in keys]
            loose = dict.fromkeys(fingerprint(salt, each, firm) for each in loose_keys)
            prints.recorded = dict.fromkeys(own) | loose | keyed if keys else unkeyed
            prints.lookups += [Lookup(each, has_same_key=True) for each in own]
            others = loose | unkeyed if keys else unkeyed | keyed
            prints.lookups += [Lookup(each, False, detail) for each, detail in others.items()]
            prints.unkeyed += unkeyed if keys else ()
            if call.key is not None:
                given = [fingerprint(salt, each) for each in (args, *(f.value for f in forms))]
                prints.arguments.update(given)
                prints.key.append(key_fingerprint(salt, call.key))
                prints.recorded[prints.key[-1]] = b"".join(given)
            elif run.key is not None and trace.agent is None:
                prints.place.append(fingerprint(salt, "at", run.workflow, run.key, step))
                prints.recorded[prints.place[-1]] = None
        return prints

    @cached_property
    def _rows(self) -> list[str]:
        return row_hashes(self._run)

    @cached_property
    def _row_forms(self) -> list[_Form]:
        """Return the row's hashes, the surest first."""
        if self._is_document:
            return list(map(_Form, self._rows))
        given, *cells = self._rows
        return [*map(_Form, cells), _Form(given, is_by_input=True)]

    @cached_property
    def _row_text(self) -> str:
        return as_text(self._run.input).casefold()

    def _forms(
        self, step: str, call: CallTool, trace: CallTrace, args: dict[str, Json]
    ) -> list[_Form]:
        """Describe the call in each way that identifies it: by its arguments, then by its basis."""
        traces = dict.fromkeys(args, trace.others) | trace.arguments
        says_something = call.name not in _SETTERS and any(
            self._tells_of_row(value, traces[name]) and not self._flow.takes_label(call, name)
            for name, value in args.items()
        )
        varying = {name: each for name, each in traces.items() if self._varies(each)}
        if not says_something:  # Its labels are then all that it says.
            varying = {n: t for n, t in varying.items() if self._varies(t, with_labels=False)}
        exact = args | {
            name: parts(each, "text") for name, each in varying.items() if self._is_incidental(each)
        }
        forms = [_Form([exact])]
        if not says_something:
            forms = [row._replace(value=[exact, row.value]) for row in self._row_forms]
        if varying:
            firm = {name: value for name, value in args.items() if name not in varying}
            if not varying.keys() <= trace.arguments.keys():  # Their names may vary too.
                varying = {"": trace.others}
            forms += self._bases(step, call, firm, varying, says_something)
        return forms

    def _bases(
        self, step: str, call: CallTool, firm: Json, varying: dict[str, Trace], says_something: bool
    ) -> Iterator[_Form]:
        whole: Trace = frozenset().union(*varying.values())
        if parts(whole, "listed") and not firm:  # Nothing would tell one item from the next.
            return
        shape = {name: parts(each, "text", "answer") for name, each in varying.items()}
        # A written list may come out in another order, so an item's values go before its position.
        items: list[Json] = [[]]
        if parts(whole, "item"):
            items = [*filter(None, [self.item_values(step, call)]), _ITEM_NUMBER.findall(step)]
        fields = parts(whole, "carries", "reads")
        is_enough = says_something or parts(whole, "carries")
        # A look-up or a person may rightly answer otherwise for a row that differs in any cell.
        bases = self._row_forms
        if is_enough and () not in parts(whole, "reads"):
            bases = list(map(_Form, self._rows))
            if () not in fields and not (self._is_document and fields):
                read = [canonical_value(_part(self._run.input, each)) for each in fields]
                bases[1:] = [_Form(read)]
        # Two letters to one address differ only in what they were written for. Editing that, or
        # renaming the step, does not make another letter.
        purposes: list[Json] = [None]
        if prose := parts(whole, "prose"):
            purposes = [prose, [self._run.workflow, self.trace(step).agent or without_items(step)]]
        for item, basis, purpose in product(items, bases, purposes):
            yield basis._replace(value=[firm, shape, item, basis.value, purpose])

    def _firm(self, trace: CallTrace, args: dict[str, Json]) -> dict[str, Json]:
        traces = dict.fromkeys(args, trace.others) | trace.arguments
        return {name: value for name, value in args.items() if not self._varies(traces[name])}

    def _varies(self, trace: Trace, *, with_labels: bool = True) -> bool:
        """Tell whether another run of the same row could give another value."""
        for kind, _ in trace:
            if kind in ("answer", "prose", "run") or (kind == "label" and with_labels):
                return True
            if kind == "carries" and self._is_document:
                return True
        return False

    def _is_incidental(self, trace: Trace) -> bool:
        """Tell whether a value holds only constants, the run's id or time, and a file's name."""
        name = {("carries", ("name",))} if self._is_document else set()
        return all(kind in ("text", "run") for kind, _ in trace - name)

    def _tells_of_row(self, value: Json, trace: Trace) -> bool:
        """Tell whether an argument could tell this row from others."""
        if isinstance(value, bool) or self._is_incidental(trace):
            return False
        if not parts(trace, "carries", "listed"):
            return False
        # A word that a model or a call chose, and that the row does not hold, is only a label.
        if parts(trace, "answer", "prose") and isinstance(value, str):
            return any(map(str.isdigit, value)) or value.casefold() in self._row_text
        return True


def key_fingerprint(salt: bytes, key: str) -> bytes:
    return fingerprint(salt, "key", key)


def _part(value: Json, fields: Fields) -> Json:
    if not fields:
        return value
    if isinstance(value, list):
        return [_part(each, fields) for each in value]
    return _part(value.get(fields[0]), fields[1:]) if isinstance(value, dict) else None
