"""Short ways to make a journal's records, and seeded awkward values."""

from lattice.contracts.batches import BatchRecord, RowRecord
from lattice.contracts.events import Event
from lattice.contracts.ledger import CallId, Origin
from lattice.contracts.mailbox import RequestRecord
from lattice.contracts.runs import RunRecord

_SCALARS = (
    *(None, True, False, 0, -1, 1.0, -0.0, 1e-300, 2**63, 10**900),
    *("", "@", "@not-a-piece", '["value",1]', "\x00", "\r\n", "'; --", "\U0001f4b8", "e\u0301"),
)
_SIZES = (0, 1, 2, 7, 8, 9, 64, 65, 600)
_LENGTHS = (150, 254, 255, 1023, 1024, 1025, 8193)


def awkward(random, room=1300):
    """Sizes lie on both sides of each boundary in the packing."""
    kind = random.choice(("scalar", "text", "list", "object") if room > 1 else ("scalar",))
    if kind == "scalar":
        return random.choice(_SCALARS)
    if kind == "text":
        return "".join(random.choices('ab"\\\n\U0001f4b8', k=random.choice(_LENGTHS)))
    size = random.choice([each for each in _SIZES if each <= room])
    items = [awkward(random, room // (2 * size)) for _ in range(size)]
    keys = (f"{random.choice(_SCALARS)}{n}" for n in random.sample(range(size), size))
    return items if kind == "list" else dict(zip(keys, items, strict=True))


def add_run(journal, run_id, status=None, events=(), **fields):
    """With a status, the run is given it and let go of."""
    plain = {"workflow": "flow", "program": "program", "input": {}, "started_at": 1.0}
    run = RunRecord(run_id, **plain | fields)
    journal.runs.add(run)
    if status:
        run.status = status
        journal.runs.save(run, [event(run_id, seq, data) for seq, data in enumerate(events)])
        journal.runs.release(run_id)
    return run


def event(run_id, seq, data=None):
    return Event(run_id, seq, 1_700_000_000.25 + seq, "kind", f"map[{seq}]/step", data or {})


def request(request_id, run_id="a", opened_at=1.0, workflow="flow", deadline=None):
    asked = {"ask": f"{request_id}?"}
    return RequestRecord(request_id, run_id, workflow, "step", 0, asked, opened_at, deadline)


def add_batch(journal, batch_id, run_ids, **fields):
    """A row for each run; None is a row that has not begun."""
    plain = {"identity": "same", "workflow": "flow", "program": "program", "source": "rows.csv"}
    plain |= {"columns": ["n"], "started_at": 1.0, "wanted": len(run_ids), "stored": len(run_ids)}
    batch = BatchRecord(batch_id, **plain | fields)
    journal.batches.save(batch)
    journal.batches.add_rows(batch_id, [row(number) for number in range(len(run_ids))])
    for number, run_id in enumerate(run_ids):
        if run_id:
            journal.batches.set_run(batch_id, number, run_id)
    return batch


def row(number):
    return RowRecord(number, f"line {number}", {"n": str(number)}, {"n": number})


def ids(runs):
    return [run.run_id for run in runs]


def add_call(journal, fingerprint, run_id="a", state="done", result=None):
    call = CallId(run_id, "step")
    with journal.transaction():
        journal.ledger.add(call, Origin(run_id, run_id), {fingerprint: None})
        journal.ledger.begin(call, [fingerprint], "sent")
        journal.ledger.mark(call, state)
        if result is not None:
            journal.ledger.keep_result(call, result)
    return call


def calls(journal, fingerprint):
    return [(each.call.run_id, each.state) for each in journal.ledger.entries(fingerprint)]
