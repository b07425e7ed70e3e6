-- `text` is the entry itself; the other columns only find it.
CREATE TABLE entries (
    id TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    kernel TEXT NOT NULL,
    created INTEGER NOT NULL,
    text TEXT NOT NULL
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
