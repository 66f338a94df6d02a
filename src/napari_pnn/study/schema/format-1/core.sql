-- Format 1 of study.sqlite. A released format never changes: the next one gets a folder of its own.

-- Set once or recomputed, so not undoable: the study's kind, its image folder, results.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- What people edit. Every change to these tables goes through history.Edit.
CREATE TABLE settings (id TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL,
    series INTEGER NOT NULL,
    channel INTEGER NOT NULL,
    time INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    planes INTEGER NOT NULL,
    height INTEGER NOT NULL,
    width INTEGER NOT NULL,
    dtype TEXT NOT NULL,
    bits INTEGER NOT NULL,
    pixel_um REAL NOT NULL,
    z_um REAL,
    acquisition TEXT NOT NULL,
    animal TEXT NOT NULL,
    "group" TEXT NOT NULL,
    extras TEXT NOT NULL,
    complete INTEGER NOT NULL
);

CREATE TABLE points (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    z REAL NOT NULL,
    y REAL NOT NULL,
    x REAL NOT NULL,
    first_z REAL NOT NULL,
    first_y REAL NOT NULL,
    first_x REAL NOT NULL,
    origin TEXT NOT NULL,
    status TEXT NOT NULL,
    score REAL,
    model TEXT,
    plane_inferred INTEGER NOT NULL,
    tag TEXT NOT NULL,
    excluded TEXT NOT NULL,
    extras TEXT NOT NULL
);
CREATE INDEX points_by_image ON points (image_id, status, score);

CREATE TABLE imported_labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    point_id INTEGER NOT NULL,
    source TEXT NOT NULL,
    "row" INTEGER NOT NULL,
    z REAL NOT NULL,
    y REAL NOT NULL,
    x REAL NOT NULL
);
CREATE INDEX imported_labels_by_image ON imported_labels (image_id);

CREATE TABLE detections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL UNIQUE REFERENCES images,
    model TEXT NOT NULL,
    pixel_um REAL NOT NULL,
    z_um REAL,
    found TEXT NOT NULL
);

CREATE TABLE shapes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    point_id INTEGER,
    outline TEXT NOT NULL
);
CREATE INDEX shapes_by_image ON shapes (image_id);

-- Who did what and when. Rows are only ever added.
CREATE TABLE log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    time TEXT NOT NULL,
    author TEXT NOT NULL,
    action TEXT NOT NULL,
    blind INTEGER NOT NULL
);

-- The log entries that can be undone. image_id is null where an edit is study-wide; turn is
-- the log entry that last did, undid or redid it.
CREATE TABLE edits (
    id INTEGER PRIMARY KEY REFERENCES log,
    image_id INTEGER,
    state TEXT NOT NULL CHECK (state IN ('done', 'undone', 'abandoned')),
    turn INTEGER NOT NULL,
    changes TEXT NOT NULL
);
CREATE INDEX edits_by_turn ON edits (turn);
CREATE INDEX edits_by_state ON edits (state, turn);
CREATE INDEX edits_by_image ON edits (state, image_id, turn);
