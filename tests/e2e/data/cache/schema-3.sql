-- A database of schema 3, dumped. Every later Gaia must read it as it is.
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE blobs (
    shelf INTEGER NOT NULL,
    name TEXT NOT NULL,
    used INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (shelf, name)
);
CREATE TABLE entries (
    id TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    kernel TEXT NOT NULL,
    created INTEGER NOT NULL,
    text TEXT NOT NULL
, imported INTEGER NOT NULL DEFAULT 0);
INSERT INTO entries VALUES('95e9e7a2a8ba24454825b84cc458c3a30b4d91a4f94fd54a6e488b0eda85bc68','gfx90a/5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c','scale',1790000000,replace('gaia-entry 1\nkind: tuned\nkernel: scale\ntarget: gfx90a\nkey: 5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c\ninputs: f469802a31447f90d6a033d43f18db7ebfbee7cc3c378024bcc0f1573d3feef8\ngpu: MI210\nspeedup: 2.5\nevidence: simulated\ncontract: n=1..64 x[n]\nverified-contract: n=1..64 x[n]\npassed-under: clang 15.0.6 3901e17121ef194a; evaluator 1\nstrategy: a sample of the format\nmodel: command\ngenerators: 1\nbudget: 60\nseconds: 12.5\ndollars: 0.25\nauthor: sample\ncreated: 1790000000\nsource:\n| hipError_t gaia_launch(float *x, int n, hipStream_t stream);\n|\nreference:\n| __global__ void scale(float *x, int n);\nreport:\n| {}\nid: 95e9e7a2a8ba24454825b84cc458c3a30b4d91a4f94fd54a6e488b0eda85bc68\nsignature: iCH2lzvpJiLTtkZ/t4wW2TFDCNYQwxgcGQ3I+H3tIBM= BCgA+u4rU4M3rTPeANpzWl9jPwNsdxh37FGGTYVHSrUc3/7h+eoJVcTOWSj3kkTnPBcl7+m1mg4v8obRrPH/Aw==\nend\n','\n',char(10)),0);
CREATE TABLE misses (
    kernel TEXT NOT NULL,
    target TEXT NOT NULL,
    created INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (kernel, target)
);
CREATE TABLE pins (id TEXT PRIMARY KEY);
INSERT INTO pins VALUES('95e9e7a2a8ba24454825b84cc458c3a30b4d91a4f94fd54a6e488b0eda85bc68');
CREATE TABLE verdicts (
    id TEXT NOT NULL,
    stamp TEXT NOT NULL,
    passed INTEGER NOT NULL,
    PRIMARY KEY (id, stamp)
);
CREATE TABLE briefs (
    place TEXT NOT NULL,
    id TEXT NOT NULL,
    kernel TEXT NOT NULL,
    created INTEGER NOT NULL,
    imported INTEGER NOT NULL,
    text TEXT NOT NULL
);
INSERT INTO briefs VALUES('gfx90a/5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c','95e9e7a2a8ba24454825b84cc458c3a30b4d91a4f94fd54a6e488b0eda85bc68','scale',1790000000,0,replace('gaia-entry 1\nkind: tuned\nkernel: scale\ntarget: gfx90a\nkey: 5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c\ninputs: f469802a31447f90d6a033d43f18db7ebfbee7cc3c378024bcc0f1573d3feef8\ngpu: MI210\nspeedup: 2.5\nevidence: simulated\ncontract: n=1..64 x[n]\nverified-contract: n=1..64 x[n]\npassed-under: clang 15.0.6 3901e17121ef194a; evaluator 1\nstrategy: a sample of the format\nmodel: command\ngenerators: 1\nbudget: 60\nseconds: 12.5\ndollars: 0.25\nauthor: sample\ncreated: 1790000000\nsource:\nid: 95e9e7a2a8ba24454825b84cc458c3a30b4d91a4f94fd54a6e488b0eda85bc68\nsignature: iCH2lzvpJiLTtkZ/t4wW2TFDCNYQwxgcGQ3I+H3tIBM= BCgA+u4rU4M3rTPeANpzWl9jPwNsdxh37FGGTYVHSrUc3/7h+eoJVcTOWSj3kkTnPBcl7+m1mg4v8obRrPH/Aw==\nend\n','\n',char(10)));
CREATE INDEX entries_by_place ON entries (place);
CREATE INDEX entries_by_kernel ON entries (kernel);
CREATE UNIQUE INDEX briefs_by_id ON briefs (id);
CREATE INDEX briefs_by_place ON briefs (place, kernel, id);
CREATE VIEW entries_in_brief AS
SELECT place, id, kernel, created, imported,
       CASE instr(text, char(58, 10, 124)) WHEN 0 THEN text
       ELSE substr(text, 1, instr(text, char(58, 10, 124)) + 1)
            || substr(text, instr(text, char(10) || 'id: ') + 1) END
FROM entries;
CREATE TRIGGER brief_added AFTER INSERT ON entries BEGIN
    INSERT OR REPLACE INTO briefs SELECT * FROM entries_in_brief WHERE id = new.id;
END;
CREATE TRIGGER brief_changed AFTER UPDATE ON entries BEGIN
    DELETE FROM briefs WHERE id = old.id;
    INSERT OR REPLACE INTO briefs SELECT * FROM entries_in_brief WHERE id = new.id;
END;
CREATE TRIGGER brief_removed AFTER DELETE ON entries BEGIN
    DELETE FROM briefs WHERE id = old.id;
END;
COMMIT;
PRAGMA user_version = 3;
