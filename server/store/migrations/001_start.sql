-- Times are Unix milliseconds. Large columns come last, where SQLite can skip them.

CREATE TABLE runs (
    seq       SERIAL_KEY,
    id        TEXT NOT NULL UNIQUE,
    host      TEXT NOT NULL,
    repo      TEXT NOT NULL,
    thread    TEXT NOT NULL,
    kind      TEXT NOT NULL,
    state     TEXT NOT NULL,
    change_id TEXT NOT NULL,
    head      TEXT NOT NULL,
    updated   BIGINT NOT NULL,
    trimmed   BOOLEAN NOT NULL,
    outcome   TEXT NOT NULL,
    summary   BYTEA NOT NULL,
    body      BYTEA NOT NULL
);
CREATE INDEX runs_by_repo ON runs (host, repo, seq);
CREATE INDEX runs_by_thread ON runs (host, repo, thread, seq);
CREATE INDEX runs_by_change ON runs (host, repo, change_id, seq);
CREATE INDEX runs_by_head ON runs (host, repo, head, seq);
CREATE INDEX runs_by_state ON runs (state, seq);
CREATE INDEX runs_by_repo_state ON runs (host, repo, state, seq);
CREATE INDEX runs_by_age ON runs (trimmed, updated);

CREATE TABLE jobs (
    seq      SERIAL_KEY,
    run      TEXT UNIQUE,
    pool     TEXT NOT NULL,
    repo     TEXT NOT NULL,
    lane     TEXT NOT NULL,
    created  BIGINT NOT NULL,
    due      BIGINT NOT NULL DEFAULT 0,
    claim    TEXT,
    node     TEXT,
    workflow TEXT,
    lease    BIGINT NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    misses   INTEGER NOT NULL DEFAULT 0,
    crashes  INTEGER NOT NULL DEFAULT 0,
    stop     BYTEA,
    abandon  BYTEA,
    event    BYTEA
);
CREATE INDEX jobs_by_repo ON jobs (pool, repo, seq, claim);
CREATE INDEX jobs_by_lane ON jobs (lane, seq);
CREATE INDEX jobs_by_claim ON jobs (claim) WHERE claim IS NOT NULL;
-- Two nodes that claim at the same moment still cannot share a lane.
CREATE UNIQUE INDEX jobs_one_per_lane ON jobs (lane) WHERE claim IS NOT NULL AND stop IS NULL;

CREATE TABLE marks (
    name    TEXT PRIMARY KEY,
    created BIGINT NOT NULL
);
CREATE INDEX marks_by_age ON marks (created);

CREATE TABLE cursors (
    name    TEXT PRIMARY KEY,
    began   BIGINT NOT NULL,
    reached BIGINT NOT NULL
);

CREATE TABLE steps (
    scope   TEXT NOT NULL,
    name    TEXT NOT NULL,
    created BIGINT NOT NULL,
    result  BYTEA NOT NULL,
    PRIMARY KEY (scope, name)
);
CREATE INDEX steps_by_age ON steps (created);

CREATE TABLE audit (
    project  TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    run      TEXT NOT NULL,
    digest   TEXT NOT NULL,
    entry    BYTEA NOT NULL,
    PRIMARY KEY (project, sequence)
);
CREATE INDEX audit_by_run ON audit (run, project, sequence);

CREATE TABLE spend (
    run    TEXT NOT NULL,
    day    BIGINT NOT NULL,
    repo   TEXT NOT NULL,
    review BOOLEAN NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (run, day, repo, review)
);
CREATE INDEX spend_by_day ON spend (day);

CREATE TABLE settings (
    name   TEXT PRIMARY KEY,
    sealed BYTEA NOT NULL
);

CREATE TABLE signing_keys (
    generation BIGINT PRIMARY KEY,
    sealed     BYTEA NOT NULL
);
