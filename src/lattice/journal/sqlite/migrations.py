"""The journal's format. Version N is the first N migrations; a released one is never edited."""

APPLICATION_ID = int.from_bytes(b"LATT")

_CREATE = """
CREATE TABLE programs (hash TEXT PRIMARY KEY, document BLOB NOT NULL);
CREATE TABLE pieces (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, content BLOB NOT NULL);
CREATE TABLE piece_uses (run INTEGER, piece INTEGER, PRIMARY KEY (run, piece)) WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    program TEXT NOT NULL,
    config TEXT,
    key TEXT,
    batch_id TEXT,
    forked_from TEXT,
    allow_effects INTEGER NOT NULL,
    started_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    status TEXT NOT NULL,
    owner TEXT,
    must_cancel INTEGER NOT NULL DEFAULT 0,
    max_nanos INTEGER,
    max_tokens INTEGER,
    event_count INTEGER NOT NULL DEFAULT 0,
    totals TEXT NOT NULL,
    outcome TEXT,
    input TEXT
);
CREATE INDEX runs_by_workflow ON runs (workflow, id);
CREATE INDEX runs_by_status ON runs (status, id);
CREATE INDEX runs_by_key ON runs (workflow, key) WHERE key IS NOT NULL;

CREATE TABLE events (
    run INTEGER, seq INTEGER, at REAL NOT NULL, kind TEXT NOT NULL, step TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (run, seq)
) WITHOUT ROWID;

CREATE TABLE requests (
    request_id TEXT NOT NULL UNIQUE,
    run_id TEXT NOT NULL,
    workflow TEXT NOT NULL,
    step TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    asked TEXT NOT NULL,
    opened_at REAL NOT NULL,
    deadline REAL,
    state TEXT NOT NULL,
    answer TEXT,
    answered_by TEXT,
    answered_at REAL
);
CREATE INDEX requests_by_run ON requests (run_id, state, opened_at);
CREATE INDEX open_requests ON requests (opened_at) WHERE state = 'open';
CREATE INDEX deadlines ON requests (deadline) WHERE state = 'open' AND deadline IS NOT NULL;

CREATE TABLE tool_keys (
    tool TEXT, key TEXT, run_id TEXT NOT NULL, step TEXT NOT NULL, state TEXT NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (tool, key)
);

CREATE TABLE batches (
    batch_id TEXT NOT NULL UNIQUE,
    identity TEXT NOT NULL,
    workflow TEXT NOT NULL,
    program TEXT NOT NULL,
    source TEXT NOT NULL,
    columns TEXT NOT NULL,
    started_at REAL NOT NULL,
    config TEXT,
    wanted INTEGER NOT NULL,
    stored INTEGER NOT NULL,
    max_nanos INTEGER,
    max_tokens INTEGER,
    spent_nanos INTEGER NOT NULL DEFAULT 0,
    spent_tokens INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX batches_by_identity ON batches (identity);

CREATE TABLE batch_rows (
    batch_id TEXT, number INTEGER, place TEXT NOT NULL, fingerprint TEXT NOT NULL, error TEXT,
    run_id TEXT, cells TEXT NOT NULL, input TEXT NOT NULL,
    PRIMARY KEY (batch_id, number)
);
CREATE INDEX rows_by_fingerprint ON batch_rows (fingerprint) WHERE run_id IS NOT NULL;
CREATE INDEX unstarted_rows ON batch_rows (batch_id) WHERE run_id IS NULL
"""

_MEMORY_AND_ROUTERS = """
CREATE TABLE memory (
    scope TEXT NOT NULL, key TEXT NOT NULL, used INTEGER NOT NULL, expiry REAL,
    about BLOB NOT NULL, value BLOB NOT NULL, cached BLOB NOT NULL,
    UNIQUE (scope, key)
);
CREATE INDEX memory_by_use ON memory (scope, used);
CREATE INDEX memory_by_expiry ON memory (expiry) WHERE expiry IS NOT NULL;
CREATE TABLE memory_scopes (scope TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE decisions (
    decision_id TEXT NOT NULL UNIQUE,
    router TEXT NOT NULL,
    at REAL NOT NULL,
    agent TEXT NOT NULL,
    estimates TEXT NOT NULL,
    reward REAL,
    number INTEGER,
    features BLOB
);
CREATE INDEX rewards ON decisions (router, number) WHERE features IS NOT NULL;
CREATE TABLE routers (router TEXT PRIMARY KEY, number INTEGER NOT NULL, snapshot BLOB NOT NULL)
"""

_SEARCH_AND_RESERVATIONS = """
ALTER TABLE runs ADD COLUMN reservations INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_batch ON runs (batch_id, id) WHERE batch_id IS NOT NULL;
CREATE TABLE excerpts (run INTEGER PRIMARY KEY, text TEXT NOT NULL)
"""

_CANCELLED_ROWS = "ALTER TABLE batches ADD COLUMN cancelled INTEGER NOT NULL DEFAULT 0"

# `runtime/ledger/backfill.py` then enters the calls of the runs, and empties `tool_keys`.
_LEDGER = """
ALTER TABLE runs ADD COLUMN origin TEXT;
ALTER TABLE runs ADD COLUMN repeat_of TEXT;
ALTER TABLE batches ADD COLUMN again INTEGER NOT NULL DEFAULT 0;
DROP INDEX rows_by_fingerprint;
ALTER TABLE batch_rows DROP COLUMN fingerprint;
ALTER TABLE batch_rows ADD COLUMN content_hash TEXT;
ALTER TABLE batch_rows ADD COLUMN is_repeat INTEGER NOT NULL DEFAULT 0;
CREATE INDEX rows_by_run ON batch_rows (run_id) WHERE run_id IS NOT NULL;
UPDATE batch_rows SET is_repeat = 1 WHERE run_id IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM runs WHERE runs.run_id = batch_rows.run_id AND runs.batch_id = batch_rows.batch_id
);

CREATE TABLE ledger (
    fingerprint BLOB, number INTEGER,
    run_id TEXT NOT NULL, step TEXT NOT NULL, source TEXT NOT NULL, item TEXT NOT NULL,
    epoch INTEGER NOT NULL, detail BLOB,
    PRIMARY KEY (fingerprint, number)
) WITHOUT ROWID;
CREATE TABLE unsettled_calls (
    run_id TEXT, step TEXT, fingerprint BLOB,
    state TEXT NOT NULL, idempotency_key TEXT NOT NULL,
    PRIMARY KEY (run_id, step, fingerprint)
) WITHOUT ROWID;
CREATE TABLE claims (
    source TEXT, run_id TEXT, step TEXT, item TEXT NOT NULL, by_run TEXT, by_step TEXT,
    PRIMARY KEY (source, run_id, step, by_run, by_step)
) WITHOUT ROWID;
CREATE TABLE key_results (
    run_id TEXT, step TEXT, result TEXT NOT NULL, PRIMARY KEY (run_id, step)
);
CREATE TABLE ledger_tools (
    name TEXT NOT NULL, target TEXT NOT NULL, code TEXT NOT NULL, salt BLOB NOT NULL
);
CREATE TABLE ledger_state (epoch INTEGER NOT NULL, is_filled INTEGER NOT NULL);
INSERT INTO ledger_state SELECT 0, CASE
    WHEN EXISTS (SELECT 1 FROM runs) OR EXISTS (SELECT 1 FROM tool_keys) THEN 0 ELSE 1
END
"""

_ORIGINALS = """
CREATE TABLE originals (hash TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE row_originals (
    batch_id TEXT, number INTEGER, place INTEGER,
    hash TEXT NOT NULL, name TEXT NOT NULL, reading BLOB NOT NULL,
    PRIMARY KEY (batch_id, number, place)
);
CREATE INDEX rows_by_original ON row_originals (hash)
"""

_UNATTENDED = """
ALTER TABLE requests ADD COLUMN topic TEXT;
CREATE INDEX waits_by_topic ON requests (topic) WHERE state = 'waiting' AND topic IS NOT NULL;
DROP INDEX deadlines;
CREATE INDEX deadlines ON requests (deadline)
    WHERE state IN ('open', 'waiting') AND deadline IS NOT NULL;
CREATE INDEX deadlines_by_run ON requests (run_id, deadline)
    WHERE state IN ('open', 'waiting') AND deadline IS NOT NULL;
CREATE INDEX events_awaited ON requests (run_id, state)
    WHERE state = 'waiting' AND topic IS NOT NULL;
CREATE INDEX doubts_by_age ON requests (run_id, state, opened_at)
    WHERE state = 'open' AND substr(asked, 9, 15) = '{"type":"doubt"';
CREATE INDEX doubts_by_step ON requests (run_id, state, step)
    WHERE state = 'open' AND substr(asked, 9, 15) = '{"type":"doubt"';
CREATE TABLE signals (
    signal_id TEXT NOT NULL UNIQUE, topic TEXT NOT NULL, event TEXT NOT NULL, key TEXT NOT NULL,
    sent_at REAL NOT NULL, request_id TEXT, problem TEXT, data TEXT NOT NULL
);
CREATE INDEX kept_signals ON signals (topic) WHERE request_id IS NULL;
CREATE INDEX taken_signals ON signals (request_id) WHERE request_id IS NOT NULL;
ALTER TABLE batches ADD COLUMN version INTEGER NOT NULL DEFAULT 0;
ALTER TABLE batches ADD COLUMN start_keys TEXT NOT NULL DEFAULT '';
ALTER TABLE requests ADD COLUMN assignee TEXT NOT NULL DEFAULT '';
ALTER TABLE requests ADD COLUMN remind REAL;
ALTER TABLE requests ADD COLUMN approvals TEXT;
ALTER TABLE requests ADD COLUMN answer_key TEXT;
CREATE INDEX requests_by_assignee ON requests (assignee, opened_at) WHERE state = 'open';
CREATE INDEX request_counts ON requests (assignee, workflow, state) WHERE state = 'open';
CREATE TABLE notices (
    subject TEXT, kind TEXT, due REAL, PRIMARY KEY (due, subject, kind)
) WITHOUT ROWID;
INSERT INTO notices SELECT request_id, 'opened', opened_at FROM requests WHERE state = 'open';
CREATE TABLE deliveries (
    destination TEXT, subject TEXT, topic TEXT,
    kind TEXT NOT NULL, due REAL NOT NULL, is_claimed INTEGER NOT NULL,
    PRIMARY KEY (destination, subject, topic)
) WITHOUT ROWID;
CREATE INDEX deliveries_by_age ON deliveries (destination, due);
CREATE TABLE destinations (
    name TEXT PRIMARY KEY, owner TEXT, first_queued_at REAL, last_queued_at REAL,
    paced_until REAL NOT NULL DEFAULT 0, sent_at REAL,
    failures INTEGER NOT NULL DEFAULT 0, last_error TEXT, last_error_at REAL
);
CREATE TABLE reported_triggers (name TEXT PRIMARY KEY);
CREATE TABLE triggers (
    name TEXT PRIMARY KEY, owner TEXT, position TEXT,
    failures INTEGER NOT NULL DEFAULT 0, failing_since REAL,
    last_error TEXT, last_error_at REAL
);
CREATE TABLE arrivals (
    trigger_name TEXT, key TEXT, at REAL NOT NULL, label TEXT NOT NULL,
    state TEXT NOT NULL, run_id TEXT, batch_id TEXT, note TEXT,
    PRIMARY KEY (trigger_name, key)
);
CREATE INDEX arrivals_by_time ON arrivals (trigger_name, at);
CREATE INDEX arrivals_by_target ON arrivals (coalesce(batch_id, run_id));
CREATE INDEX held_arrivals ON arrivals (trigger_name, at, key)
    WHERE state IN ('waiting', 'unreadable');
CREATE TABLE arrival_payloads (
    trigger_name TEXT, key TEXT, details TEXT NOT NULL, content BLOB NOT NULL,
    PRIMARY KEY (trigger_name, key)
);
CREATE TABLE trigger_marks (
    trigger_name TEXT, mark TEXT, key TEXT NOT NULL, PRIMARY KEY (trigger_name, mark)
);
CREATE INDEX marks_by_key ON trigger_marks (trigger_name, key);
CREATE TABLE backups (taken_at REAL PRIMARY KEY);
CREATE TABLE holds (subject TEXT PRIMARY KEY, since REAL NOT NULL);
CREATE TABLE access_tokens (digest TEXT PRIMARY KEY, person TEXT NOT NULL, issued_at REAL NOT NULL);
DROP TABLE excerpts;
ALTER TABLE runs ADD COLUMN unread INTEGER NOT NULL DEFAULT 3;
CREATE INDEX unread_runs ON runs (unread) WHERE unread > 0;
CREATE TABLE indexed_runs (run INTEGER PRIMARY KEY, version TEXT NOT NULL);
CREATE VIRTUAL TABLE search_terms USING fts5(terms, tokenize=ascii, detail=none, columnsize=0);
CREATE TABLE run_tallies (run INTEGER PRIMARY KEY, version INTEGER NOT NULL, counts TEXT NOT NULL);
CREATE TABLE tallies (
    hour INTEGER, workflow TEXT, name TEXT, amount INTEGER NOT NULL,
    PRIMARY KEY (hour, workflow, name)
) WITHOUT ROWID
"""

MIGRATIONS: tuple[str, ...] = (
    _CREATE,
    _MEMORY_AND_ROUTERS,
    _SEARCH_AND_RESERVATIONS,
    _CANCELLED_ROWS,
    _LEDGER,
    _ORIGINALS,
    _UNATTENDED,
)
