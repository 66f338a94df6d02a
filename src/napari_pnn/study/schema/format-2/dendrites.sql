-- The lab's own columns for a dendrite, such as {"compartment": "apical"}.
ALTER TABLE dendrites ADD COLUMN labels TEXT NOT NULL DEFAULT '{}';

-- A spine that a person gave to a dendrite. All others belong to the nearest one.
CREATE TABLE attachments (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    point_id INTEGER NOT NULL,
    dendrite_id INTEGER NOT NULL
);
CREATE INDEX attachments_by_image ON attachments (image_id);

CREATE TABLE somata (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    z REAL NOT NULL,
    y REAL NOT NULL,
    x REAL NOT NULL
);
CREATE INDEX somata_by_image ON somata (image_id);

-- A person's word that a spine of the day before or after is absent from this image.
CREATE TABLE absences (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    point_id INTEGER NOT NULL
);
CREATE INDEX absences_by_image ON absences (image_id);
