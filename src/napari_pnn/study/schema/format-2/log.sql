-- What kind of action an entry is (history.ActionKind), so that nothing reads its English.
ALTER TABLE log ADD COLUMN kind TEXT NOT NULL DEFAULT 'decision';
