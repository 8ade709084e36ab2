-- A store as format 1 wrote it. Never edit this: every later release must open it.
PRAGMA application_id = 1094797140;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE batches (
        run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, last_seq BIGINT NOT NULL,
        events TEXT NOT NULL, PRIMARY KEY (run_id, last_seq));
CREATE TABLE commands (
        number INTEGER PRIMARY KEY, run_id TEXT NOT NULL REFERENCES runs (id) ON DELETE CASCADE, id TEXT NOT NULL,
        command TEXT NOT NULL, accepted INTEGER, UNIQUE (run_id, id));
CREATE TABLE exchanges (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, turn INTEGER NOT NULL,
        run_id TEXT NOT NULL, exchange TEXT NOT NULL, PRIMARY KEY (session, turn));
INSERT INTO "exchanges" VALUES('0384952651dfae62b00cf668c7a8df57c985ea3ebafc432c4961cfcfe8bab5bf',1,'run-b38e13765bad1c571d9fd6f2','{"run_id":"run-b38e13765bad1c571d9fd6f2","prompt":"first","result":{"text":"turn 1","verdict":"unchecked","checks":[],"changes":[],"usage":{"input_tokens":0,"output_tokens":0,"cached_tokens":0,"reasoning_tokens":0,"model_calls":0,"cost_usd":null},"attention":[],"output":null}}');
CREATE TABLE leases (
        session TEXT PRIMARY KEY, run_id TEXT NOT NULL, owner TEXT NOT NULL, saves INTEGER NOT NULL);
CREATE TABLE owners (id TEXT PRIMARY KEY, seen_at DOUBLE PRECISION NOT NULL);
CREATE TABLE runs (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL, session TEXT, alias TEXT,
        begun INTEGER NOT NULL, ended_at DOUBLE PRECISION, ticket TEXT NOT NULL, decisions TEXT NOT NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, key TEXT NOT NULL, driver TEXT NOT NULL, title TEXT NOT NULL,
        turns INTEGER NOT NULL, updated_at DOUBLE PRECISION NOT NULL, state TEXT NOT NULL);
INSERT INTO "sessions" VALUES('0384952651dfae62b00cf668c7a8df57c985ea3ebafc432c4961cfcfe8bab5bf','"팀/1"','"scripted"','"first"',1,1798198970.61781,'1');
CREATE INDEX runs_by_session ON runs (session) WHERE session IS NOT NULL;
CREATE INDEX runs_by_alias ON runs (alias) WHERE alias IS NOT NULL;
CREATE INDEX runs_by_end ON runs (ended_at);
CREATE INDEX commands_waiting ON commands (run_id) WHERE accepted IS NULL
    ;
COMMIT;
