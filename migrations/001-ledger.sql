-- docs/format.md explains these tables.

-- The ledger. Rows are only ever appended.
CREATE TABLE ledger (
    idx    INTEGER PRIMARY KEY,
    kind   TEXT NOT NULL,
    task   TEXT,
    key    TEXT,
    hashes BLOB NOT NULL,
    leaf   TEXT NOT NULL,
    detail TEXT
) STRICT;
CREATE INDEX ledger_by_kind ON ledger (kind);
CREATE INDEX ledger_by_task ON ledger (task, kind) WHERE task IS NOT NULL;
CREATE INDEX ledger_by_key ON ledger (key) WHERE key IS NOT NULL;

-- The age file of each entry that has content, the key that it is sealed to and, after a
-- rotation, the later entry that vouches for it. One that is in a bucket has its name instead.
CREATE TABLE sealed (
    idx        INTEGER PRIMARY KEY,
    generation INTEGER NOT NULL,
    resealed   INTEGER,
    object     TEXT,
    value      BLOB
) STRICT;
CREATE INDEX sealed_by_generation ON sealed (generation);

-- The latest checkpoint that each of 'host' and 'operator' signed.
CREATE TABLE checkpoints (
    signer TEXT PRIMARY KEY,
    note   TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The rest is an index, made from the ledger alone.

-- The first entry in which one task's record names another.
CREATE TABLE mentions (
    task   TEXT NOT NULL,
    author TEXT NOT NULL,
    idx    INTEGER NOT NULL,
    PRIMARY KEY (task, author)
) STRICT, WITHOUT ROWID;

-- Each entry of the trail, under every task that it names or reaches.
CREATE TABLE reaches (
    task TEXT NOT NULL,
    idx  INTEGER NOT NULL,
    PRIMARY KEY (task, idx)
) STRICT, WITHOUT ROWID;

CREATE TABLE tasks (
    task    TEXT NOT NULL,
    started TEXT NOT NULL,
    parent  TEXT,
    project TEXT NOT NULL,
    body    TEXT NOT NULL,
    UNIQUE (task)
) STRICT;
CREATE INDEX tasks_by_start ON tasks (started, task);
CREATE INDEX tasks_by_parent ON tasks (parent, started, task);
CREATE INDEX tasks_by_project ON tasks (project, started, task);

-- Every id that a task answers to.
CREATE TABLE names (
    task TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (task, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX names_by_name ON names (name);

CREATE TABLE messages (
    task TEXT NOT NULL,
    id   TEXT NOT NULL,
    peer TEXT,
    body TEXT NOT NULL,
    UNIQUE (task, id)
) STRICT;
CREATE INDEX messages_by_peer ON messages (peer) WHERE peer IS NOT NULL;
