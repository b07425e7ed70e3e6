-- `text` is the entry itself. An imported one is used only while its signer is trusted.
CREATE TABLE entries (
    id TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    kernel TEXT NOT NULL,
    created INTEGER NOT NULL,
    text TEXT NOT NULL,
    imported INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX entries_by_place ON entries (place);
CREATE INDEX entries_by_kernel ON entries (kernel);

-- How an entry fared under toolchains and evaluators other than its own.
CREATE TABLE verdicts (
    id TEXT NOT NULL,
    stamp TEXT NOT NULL,
    passed INTEGER NOT NULL,
    PRIMARY KEY (id, stamp)
);

CREATE TABLE blobs (
    shelf INTEGER NOT NULL,
    name TEXT NOT NULL,
    used INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (shelf, name)
);

CREATE TABLE pins (id TEXT PRIMARY KEY);

-- The last lookup of each kernel that missed, in the form of an entry, for `gaia cache why`.
CREATE TABLE misses (
    kernel TEXT NOT NULL,
    target TEXT NOT NULL,
    created INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (kernel, target)
);
