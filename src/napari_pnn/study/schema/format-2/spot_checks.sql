CREATE TABLE frozen_counts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL UNIQUE REFERENCES images,
    key TEXT NOT NULL,
    proposals TEXT NOT NULL
);

CREATE TABLE spot_checks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    unit TEXT NOT NULL
);
CREATE INDEX spot_checks_by_image ON spot_checks (image_id);
