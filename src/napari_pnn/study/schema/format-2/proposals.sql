-- A second kind of point, cells, found in a channel of their own.
ALTER TABLE images ADD COLUMN cell_channel INTEGER;
ALTER TABLE points ADD COLUMN role TEXT NOT NULL DEFAULT 'primary';

ALTER TABLE points ADD COLUMN over_shaft INTEGER NOT NULL DEFAULT 0;
ALTER TABLE points ADD COLUMN unreviewed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE points ADD COLUMN features TEXT NOT NULL DEFAULT '';

-- An image now has a detection for each role. SQLite changes a constraint only by copying.
ALTER TABLE detections RENAME TO format_1_detections;
CREATE TABLE detections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    model TEXT NOT NULL,
    pixel_um REAL NOT NULL,
    z_um REAL,
    role TEXT NOT NULL DEFAULT 'primary',
    key TEXT NOT NULL DEFAULT '',
    found TEXT NOT NULL,
    over_shaft TEXT NOT NULL DEFAULT '[]',
    features TEXT NOT NULL DEFAULT '',
    UNIQUE (image_id, role)
);
-- Ids go on from where they were, as redo may bring back a row with its old one.
UPDATE sqlite_sequence SET name = 'detections' WHERE name = 'format_1_detections';
INSERT INTO detections (id, image_id, model, pixel_um, z_um, found)
    SELECT id, image_id, model, pixel_um, z_um, found FROM format_1_detections;
DROP TABLE format_1_detections;
