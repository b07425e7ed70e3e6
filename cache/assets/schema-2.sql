-- Sharing. An imported entry is used only while its signer is trusted.
ALTER TABLE entries ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;

CREATE TABLE pins (id TEXT PRIMARY KEY);

-- The last lookup of each kernel that missed, in the form of an entry, for `gaia cache why`.
CREATE TABLE misses (
    kernel TEXT NOT NULL,
    target TEXT NOT NULL,
    created INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (kernel, target)
);
