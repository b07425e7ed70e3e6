-- A database of schema 2, dumped. Every later Gaia must read it as it is.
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
INSERT INTO "entries" VALUES('95e9e7a2a8ba24454825b84cc458c3a30b4d91a4f94fd54a6e488b0eda85bc68','gfx90a/5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c','scale',1790000000,'gaia-entry 1
kind: tuned
kernel: scale
target: gfx90a
key: 5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c5c
inputs: f469802a31447f90d6a033d43f18db7ebfbee7cc3c378024bcc0f1573d3feef8
gpu: MI210
speedup: 2.5
evidence: simulated
contract: n=1..64 x[n]
verified-contract: n=1..64 x[n]
passed-under: clang 15.0.6 3901e17121ef194a; evaluator 1
strategy: a sample of the format
model: command
generators: 1
budget: 60
seconds: 12.5
dollars: 0.25
author: sample
created: 1790000000
source:
| hipError_t gaia_launch(float *x, int n, hipStream_t stream);
|
reference:
| __global__ void scale(float *x, int n);
report:
| {}
id: 95e9e7a2a8ba24454825b84cc458c3a30b4d91a4f94fd54a6e488b0eda85bc68
signature: iCH2lzvpJiLTtkZ/t4wW2TFDCNYQwxgcGQ3I+H3tIBM= BCgA+u4rU4M3rTPeANpzWl9jPwNsdxh37FGGTYVHSrUc3/7h+eoJVcTOWSj3kkTnPBcl7+m1mg4v8obRrPH/Aw==
end
',0);
CREATE TABLE misses (
    kernel TEXT NOT NULL,
    target TEXT NOT NULL,
    created INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (kernel, target)
);
CREATE TABLE pins (id TEXT PRIMARY KEY);
INSERT INTO "pins" VALUES('95e9e7a2a8ba24454825b84cc458c3a30b4d91a4f94fd54a6e488b0eda85bc68');
CREATE TABLE verdicts (
    id TEXT NOT NULL,
    stamp TEXT NOT NULL,
    passed INTEGER NOT NULL,
    PRIMARY KEY (id, stamp)
);
CREATE INDEX entries_by_place ON entries (place);
CREATE INDEX entries_by_kernel ON entries (kernel);
COMMIT;
PRAGMA user_version = 2;
