BEGIN TRANSACTION;
CREATE TABLE batch_rows (
    batch_id TEXT, number INTEGER, place TEXT NOT NULL, fingerprint TEXT NOT NULL, error TEXT,
    run_id TEXT, cells TEXT NOT NULL, input TEXT NOT NULL,
    PRIMARY KEY (batch_id, number)
);
INSERT INTO "batch_rows" VALUES('batch_bd3fbe755130f81f',0,'bill.eml','c46a6e6340b698e0270590834a5fe90c34a0fe1dafb1b5cd39e60372b046ced9',NULL,'run_269519a18d8c7742','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}');
INSERT INTO "batch_rows" VALUES('batch_bd3fbe755130f81f',1,'bill.pdf','5be10f2a18e7ca551a266ae474a3795e0ef97fb1785e708c86af517cc6c5f0ad',NULL,'run_9d0f7a416077c539','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}');
INSERT INTO "batch_rows" VALUES('batch_b7f2143820b86c7a',0,'bill.eml','c46a6e6340b698e0270590834a5fe90c34a0fe1dafb1b5cd39e60372b046ced9',NULL,'run_55109e2044466bd7','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}');
INSERT INTO "batch_rows" VALUES('batch_b7f2143820b86c7a',1,'bill.pdf','5be10f2a18e7ca551a266ae474a3795e0ef97fb1785e708c86af517cc6c5f0ad',NULL,'run_6bf361d017e366cb','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}');
INSERT INTO "batch_rows" VALUES('batch_a90410a18baf331c',0,'bill.eml','c46a6e6340b698e0270590834a5fe90c34a0fe1dafb1b5cd39e60372b046ced9',NULL,'run_2ab4a1fa316c3dbd','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}');
INSERT INTO "batch_rows" VALUES('batch_a90410a18baf331c',1,'bill.pdf','5be10f2a18e7ca551a266ae474a3795e0ef97fb1785e708c86af517cc6c5f0ad',NULL,'run_9d814eb780a3b8ac','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}');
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
, cancelled INTEGER NOT NULL DEFAULT 0);
INSERT INTO "batches" VALUES('batch_bd3fbe755130f81f','9c7006a773c4ec725a7917c6935bf1534f7a91120730abe962c22c563e3c325e','plain','ac65daf82945922087d31c0bcf2d4fc1ca7150c3f50d682a1b9e447925d8b9e0','/project/in','945e7e29["name","text"]',1.7988799753027510643e+09,NULL,2,2,NULL,NULL,0,0,0);
INSERT INTO "batches" VALUES('batch_b7f2143820b86c7a','a5e07d969c2a00c98291b40ae376a2e067958fdc0567f40507a6e3a1d2812274','by_name','2f370eeb1ceb8daff0e86a021a53aebc8af5714d9b0d3b20474d968430c65e6c','/project/in','945e7e29["name","text"]',1.79887997548230290411e+09,NULL,2,2,NULL,NULL,0,0,0);
INSERT INTO "batches" VALUES('batch_a90410a18baf331c','18c21192a223e8491b51ce5daa7f05e3b87a9ee55b7cbc03c94b32e048e34666','by_text','c2f372e7a96ba8481e4d8ef3250599bd84d16f805387bf02fe82a38bc57a1827','/project/in','945e7e29["name","text"]',1.79887997551726388925e+09,NULL,2,2,NULL,NULL,0,0,0);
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
CREATE TABLE events (
    run INTEGER, seq INTEGER, at REAL NOT NULL, kind TEXT NOT NULL, step TEXT NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (run, seq)
) WITHOUT ROWID;
INSERT INTO "events" VALUES(1,0,1.79887997544959020619e+09,'run_started','','f66d69e5{}');
INSERT INTO "events" VALUES(1,1,1.79887997545086741448e+09,'effect_started','pay','8ca833e5{"attempt":0,"request":{"type":"tool","name":"pay","args":{"bill":"bill.eml"},"effect":"once"},"reserved":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(1,2,1.79887997546314287178e+09,'effect_ended','pay','bf65151b{"attempt":0,"result":{"type":"returned","value":"paid"},"used":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(1,4,1.79887997546385693548e+09,'','','f634941d[[1798879975.4638317,"step_ended","pay",{"ending":"ok","value":"paid"}],[1798879975.463857,"run_status","",{"status":"completed"}]]');
INSERT INTO "events" VALUES(2,0,1.79887997545041131977e+09,'run_started','','f66d69e5{}');
INSERT INTO "events" VALUES(2,1,1.79887997545098137852e+09,'effect_started','pay','d923fd9e{"attempt":0,"request":{"type":"tool","name":"pay","args":{"bill":"bill.pdf"},"effect":"once"},"reserved":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(2,2,1798879975.46349,'effect_ended','pay','bf65151b{"attempt":0,"result":{"type":"returned","value":"paid"},"used":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(2,4,1.79887997546408534045e+09,'','','9d145339[[1798879975.4640684,"step_ended","pay",{"ending":"ok","value":"paid"}],[1798879975.4640853,"run_status","",{"status":"completed"}]]');
INSERT INTO "events" VALUES(3,0,1.79887997549061560628e+09,'run_started','','f66d69e5{}');
INSERT INTO "events" VALUES(3,1,1.79887997549906659133e+09,'effect_started','pay','8ca833e5{"attempt":0,"request":{"type":"tool","name":"pay","args":{"bill":"bill.eml"},"effect":"once"},"reserved":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(3,2,1.79887997550113511082e+09,'effect_ended','pay','bf65151b{"attempt":0,"result":{"type":"returned","value":"paid"},"used":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(3,4,1.79887997550156664844e+09,'','','ac5f1094[[1798879975.5015435,"step_ended","pay",{"ending":"ok","value":"paid"}],[1798879975.5015666,"run_status","",{"status":"completed"}]]');
INSERT INTO "events" VALUES(4,0,1.7988799754911863804e+09,'run_started','','f66d69e5{}');
INSERT INTO "events" VALUES(4,1,1.79887997549930596353e+09,'effect_started','pay','d923fd9e{"attempt":0,"request":{"type":"tool","name":"pay","args":{"bill":"bill.pdf"},"effect":"once"},"reserved":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(4,2,1.7988799755013210773e+09,'effect_ended','pay','bf65151b{"attempt":0,"result":{"type":"returned","value":"paid"},"used":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(4,4,1.79887997550171637537e+09,'','','d6d34baf[[1798879975.5017023,"step_ended","pay",{"ending":"ok","value":"paid"}],[1798879975.5017164,"run_status","",{"status":"completed"}]]');
INSERT INTO "events" VALUES(5,0,1.7988799755250711441e+09,'run_started','','f66d69e5{}');
INSERT INTO "events" VALUES(5,1,1.79887997552989935875e+09,'effect_started','pay','8ca833e5{"attempt":0,"request":{"type":"tool","name":"pay","args":{"bill":"bill.eml"},"effect":"once"},"reserved":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(5,2,1.79887997553996229179e+09,'effect_ended','pay','bf65151b{"attempt":0,"result":{"type":"returned","value":"paid"},"used":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(5,4,1.79887997554048585896e+09,'','','3ed77568[[1798879975.5404637,"step_ended","pay",{"ending":"ok","value":"paid"}],[1798879975.5404859,"run_status","",{"status":"completed"}]]');
INSERT INTO "events" VALUES(6,0,1.79887997552940034863e+09,'run_started','','f66d69e5{}');
INSERT INTO "events" VALUES(6,1,1.7988799755300133228e+09,'effect_started','pay','d923fd9e{"attempt":0,"request":{"type":"tool","name":"pay","args":{"bill":"bill.pdf"},"effect":"once"},"reserved":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(6,2,1.79887997554020929343e+09,'effect_ended','pay','bf65151b{"attempt":0,"result":{"type":"returned","value":"paid"},"used":{"nanos":0,"tokens":0}}');
INSERT INTO "events" VALUES(6,4,1.7988799755406446457e+09,'','','0f100fc3[[1798879975.5406287,"step_ended","pay",{"ending":"ok","value":"paid"}],[1798879975.5406446,"run_status","",{"status":"completed"}]]');
CREATE TABLE excerpts (run INTEGER PRIMARY KEY, text TEXT NOT NULL);
CREATE TABLE memory (
    scope TEXT NOT NULL, key TEXT NOT NULL, used INTEGER NOT NULL, expiry REAL,
    about BLOB NOT NULL, value BLOB NOT NULL, cached BLOB NOT NULL,
    UNIQUE (scope, key)
);
CREATE TABLE memory_scopes (scope TEXT PRIMARY KEY, size INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE piece_uses (run INTEGER, piece INTEGER, PRIMARY KEY (run, piece)) WITHOUT ROWID;
CREATE TABLE pieces (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, content BLOB NOT NULL);
CREATE TABLE programs (hash TEXT PRIMARY KEY, document BLOB NOT NULL);
INSERT INTO "programs" VALUES('ac65daf82945922087d31c0bcf2d4fc1ca7150c3f50d682a1b9e447925d8b9e0',X'789C85534B6FDB300CFE2F448F5ED061D8C5B7A1D700DDA1B72608649976D5E8355ADE1218FEEF23253B48D360BB5914F9E97BD0135843507FADC02B875043B4CA78A8A0C5419389C904CF552E181FC704F5049142444A06073995B109D239CAF890C8F81EE60A129ED29D0BBE21FC351AC216EAD732BE34EFABB53934EFA813D74F5F02B5489F3A19E58867A8FD686D05CDD8F698D6534F2ABE656AA1158EAF13985694A933CF0711010FBF150D1B428D2C91ABEFC1884C652D08BF61B4F7B857A0DF501F0593B9F6A3A276F94EC661462E1408139D0540A5842E26EEFAC634953E86AE83FA71F39DB14264E897E7E7EDE1E9C7762BD242B0179E8AFAEC6FB111A61D34C6DA1DD43B78307E236EEC60CE869093C6A3F1A29235B16550F21476794EBC354CA5D8B1B43A740D7BCB4CBA2B80268C5EE647A6F7385FF662B13FE48D50CCB35376C0793F5F4731F333C8592CAEB023CBCE2C2A6E6DBFE13ED890D6972BF843CC98B204B1647FA1F211450894870E03C7E3D4FDE082D723117ABD522D7E678F055EC2A27E74E853AEA9B63545EACFAB7DCFA2AB9B5F201BFCDF4D5F63482659BCC4FC71E1E77F2E1F769D3471B7D778EF17D52A2A7EC61462928053A783573E0C922543A87ED1277027E5A2CD12E6F92FF23B58A0');
INSERT INTO "programs" VALUES('2f370eeb1ceb8daff0e86a021a53aebc8af5714d9b0d3b20474d968430c65e6c',X'789CAD543B6FDB3010FE2F878E8C91A2E8A2ADE86A201DBAC586414967853145B24732B521E8BFF78E7AC0718C76E924E978FCEE7B901AC01A82EAB302A77B840AEACBA1BC29683136644232DE719D0BC6859CA01A20900F48C96094AF69E300E91204202632AE835141C273BAB3C02B84BFB2216CA17A86795A69DEABA5D9D7AFD824AE9F1F3CB5481F3A19E58497025FC6C027E3366B07F5B272328E47408F7DCD080AFCF1AA5AFBCC4F053940F538AEFA67085F746B0BD551DB8842BACE6D873CC9656B1574A4C34B91EF5BF1E1790023B0415F647B2E94DE34C50D61836C23575FBD112BB5B5201EC46CEFF9A3A079C1E62498EC479735B5F37B323D16E4890261A2E2804E09FB90B8EB0BD3D4CDC91F59E9E3E6EB284218FAE7D3D3F6F0FDDB762BE6786F579E9ABA78E5E1B083DA58BB836AB7FAB983F1A3A5AC896381C9356157F6497E86A94C76FC47F7F7E312B7281F790C7216B32BECC87C2E97937063FB0DF7687D5A262BF84DCC988A04B164BF52798F2204A64187C8F1F4FA7E70DE3599085DB3509DFC2E1E0BBC84455DEED1A552D36D6B26A93FAEEE5411AD6EAE5931F89FB76989219964718DF9FDA51AFF7AF8F0789426EE76CDDDDF40A383E63166222609F4FACC3F0DE7A364C910BA9BF509DC59F7C11609E3F807B4937930');
INSERT INTO "programs" VALUES('c2f372e7a96ba8481e4d8ef3250599bd84d16f805387bf02fe82a38bc57a1827',X'789C9D94418FDA301085FFCBA847176D55F5925BD52BD2F6D0DB8290E34CB25E1CDB9DD82D28CA7FEF8C932016502BF504D8E337EF7D633382B304D527055EF70815D4E743C25302050D0E866C4C36785EE705EB634E508D102944A46471905FF3C111D2398AC090C8FA0E260545E77E8377087F664BD840F5321F5F8AF76A2D0EF51B1A7171FA18A841BAAB6495239E8B7C69031FACDF2CCE13522F3B47EBB905F4D8D7ACA020B457AB75C8FCA92047A89EA64BFE452294DCDA41D56A37A098AE73D32177F2D939051DE9F85AE2874638BC8C604536EAB31CCFC5D22F4DC386D02063E4D5B76005A5760E84C190DD233E0ACC2B9AA368328F2E6B6A96EFC9F65894670B84890A019D12F63171D567B6A9CD31B49CF469F36592202CFDE3F9797BF8F675BB153821B88B4F4DDD70C570DC416D9DDB41B52B3C85C90EA67BA49C89C70233357157CEC9FC2C5B9971FC0FFD65C4B7F4F7D33A6E493E711BE4592C5498C8722FD79B7083FDC6FBE0425A3B2BF84DEC984A0441B2BF5879AF2206E6468781C7D3EBC7830BDE6422F466B53AF32E8C455E86455DEED1A7B2A69BC6CE51BF5FBDA9125ADD3CB302F89FAF691D43B2C9E165CCEF1FD5F4D7CB876D2B455CED0D3EFA1B303A6A6E63676332815E9F0E5EFB30C82C5942774B3E913BE93EBA12619AFE004C18799C');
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
CREATE TABLE routers (router TEXT PRIMARY KEY, number INTEGER NOT NULL, snapshot BLOB NOT NULL);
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
, reservations INTEGER NOT NULL DEFAULT 0);
INSERT INTO "runs" VALUES(1,'run_269519a18d8c7742','plain','ac65daf82945922087d31c0bcf2d4fc1ca7150c3f50d682a1b9e447925d8b9e0',NULL,NULL,'batch_bd3fbe755130f81f',NULL,1,1.79887997544804120056e+09,1.79887997546389341359e+09,'completed',NULL,0,NULL,NULL,5,'a3a6bf43{}','59e26735{"ending":"ok","value":"paid"}','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}',0);
INSERT INTO "runs" VALUES(2,'run_9d0f7a416077c539','plain','ac65daf82945922087d31c0bcf2d4fc1ca7150c3f50d682a1b9e447925d8b9e0',NULL,NULL,'batch_bd3fbe755130f81f',NULL,1,1.79887997545023798945e+09,1.79887997546411299706e+09,'completed',NULL,0,NULL,NULL,5,'a3a6bf43{}','59e26735{"ending":"ok","value":"paid"}','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}',0);
INSERT INTO "runs" VALUES(3,'run_55109e2044466bd7','by_name','2f370eeb1ceb8daff0e86a021a53aebc8af5714d9b0d3b20474d968430c65e6c',NULL,'bill.eml','batch_b7f2143820b86c7a',NULL,1,1.79887997548999333374e+09,1.79887997550159382817e+09,'completed',NULL,0,NULL,NULL,5,'a3a6bf43{}','59e26735{"ending":"ok","value":"paid"}','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}',0);
INSERT INTO "runs" VALUES(4,'run_6bf361d017e366cb','by_name','2f370eeb1ceb8daff0e86a021a53aebc8af5714d9b0d3b20474d968430c65e6c',NULL,'bill.pdf','batch_b7f2143820b86c7a',NULL,1,1.79887997549100184442e+09,1.7988799755017359257e+09,'completed',NULL,0,NULL,NULL,5,'a3a6bf43{}','59e26735{"ending":"ok","value":"paid"}','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}',0);
INSERT INTO "runs" VALUES(5,'run_2ab4a1fa316c3dbd','by_text','c2f372e7a96ba8481e4d8ef3250599bd84d16f805387bf02fe82a38bc57a1827',NULL,'From: ann@example.com
Subject: Bill 7731
Date: Mon, 3 May 2021 09:15:00 +0200
Content-Transfer-Encoding: base64

UGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg==','batch_a90410a18baf331c',NULL,1,1.79887997552442669866e+09,1.79887997554051423066e+09,'completed',NULL,0,NULL,NULL,5,'a3a6bf43{}','59e26735{"ending":"ok","value":"paid"}','847af370{"name":"bill.eml","text":"From: ann@example.com\nSubject: Bill 7731\nDate: Mon, 3 May 2021 09:15:00 +0200\nContent-Transfer-Encoding: base64\n\nUGxlYXNlIHBheSA0MTcuNTAgYnkgRnJpZGF5Lg=="}',0);
INSERT INTO "runs" VALUES(6,'run_9d814eb780a3b8ac','by_text','c2f372e7a96ba8481e4d8ef3250599bd84d16f805387bf02fe82a38bc57a1827',NULL,'Bill | Credit | Debit
20931 | 417.50','batch_a90410a18baf331c',NULL,1,1.79887997552909255022e+09,1.79887997554066824909e+09,'completed',NULL,0,NULL,NULL,5,'a3a6bf43{}','59e26735{"ending":"ok","value":"paid"}','40405396{"name":"bill.pdf","text":"Bill | Credit | Debit\n20931 | 417.50"}',0);
CREATE TABLE tool_keys (
    tool TEXT, key TEXT, run_id TEXT NOT NULL, step TEXT NOT NULL, state TEXT NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (tool, key)
);
CREATE INDEX runs_by_workflow ON runs (workflow, id);
CREATE INDEX runs_by_status ON runs (status, id);
CREATE INDEX runs_by_key ON runs (workflow, key) WHERE key IS NOT NULL;
CREATE INDEX requests_by_run ON requests (run_id, state, opened_at);
CREATE INDEX open_requests ON requests (opened_at) WHERE state = 'open';
CREATE INDEX deadlines ON requests (deadline) WHERE state = 'open' AND deadline IS NOT NULL;
CREATE INDEX batches_by_identity ON batches (identity);
CREATE INDEX rows_by_fingerprint ON batch_rows (fingerprint) WHERE run_id IS NOT NULL;
CREATE INDEX unstarted_rows ON batch_rows (batch_id) WHERE run_id IS NULL
;
CREATE INDEX memory_by_use ON memory (scope, used);
CREATE INDEX memory_by_expiry ON memory (expiry) WHERE expiry IS NOT NULL;
CREATE INDEX rewards ON decisions (router, number) WHERE features IS NOT NULL;
CREATE INDEX runs_by_batch ON runs (batch_id, id) WHERE batch_id IS NOT NULL;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',6);
COMMIT;
PRAGMA user_version = 4;
PRAGMA application_id = 1279349844;
