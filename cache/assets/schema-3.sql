-- Each entry without its blocks, which are nearly all of it, so that a listing reads little.
CREATE TABLE briefs (
    place TEXT NOT NULL,
    id TEXT NOT NULL,
    kernel TEXT NOT NULL,
    created INTEGER NOT NULL,
    imported INTEGER NOT NULL,
    text TEXT NOT NULL
);
CREATE UNIQUE INDEX briefs_by_id ON briefs (id);
CREATE INDEX briefs_by_place ON briefs (place, kernel, id);

-- Every line of a block starts with a bar, and the line before it ends with a colon.
CREATE VIEW entries_in_brief AS
SELECT place, id, kernel, created, imported,
       CASE instr(text, char(58, 10, 124)) WHEN 0 THEN text
       ELSE substr(text, 1, instr(text, char(58, 10, 124)) + 1)
            || substr(text, instr(text, char(10) || 'id: ') + 1) END
FROM entries;

INSERT INTO briefs SELECT * FROM entries_in_brief;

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
