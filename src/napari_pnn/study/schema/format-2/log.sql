-- What kind of action an entry is (history.ActionKind), so that nothing reads its English.
ALTER TABLE log ADD COLUMN kind TEXT NOT NULL DEFAULT 'decision';

-- Format 1 had only the words, which are read here once.
CREATE TEMP TABLE openings (words TEXT, kind TEXT);
INSERT INTO openings VALUES
    ('Detect', 'automatic'), ('Propose dendrites', 'automatic'), ('Find patterns', 'automatic'),
    ('Compare groups', 'automatic'), ('Teach', 'automatic'), ('Import ', 'import'),
    ('Rater ', 'rating'), ('Merge the answers', 'rating'),
    ('Set % to ', 'rule'), ('Use the ', 'rule'), ('Stop using', 'rule'),
    ('Set ', 'setup'), ('Add % image', 'setup'), ('Add rater', 'setup'), ('Read animals', 'setup'),
    ('Fill in', 'setup'), ('Accept a changed', 'setup'), ('Relink', 'setup'), ('Start ', 'setup'),
    ('Stop counting', 'setup'), ('Hide the study', 'setup'), ('Show the study', 'setup'),
    ('Unblind', 'setup');
UPDATE log SET kind = coalesce((
    SELECT openings.kind FROM openings
    WHERE replace(replace(action, 'Undo: ', ''), 'Redo: ', '') LIKE words || '%'
    ORDER BY openings.rowid LIMIT 1
), kind);
UPDATE log SET blind = 1 WHERE kind = 'rating';
DROP TABLE openings;
