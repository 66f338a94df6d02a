-- What a person changed in a spine's callipers. All that is not set here is measured.
CREATE TABLE shape_corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    point_id INTEGER NOT NULL,
    anchor TEXT NOT NULL,
    base TEXT NOT NULL,
    tip TEXT NOT NULL,
    head_diameter_px REAL
);
CREATE INDEX shape_corrections_by_image ON shape_corrections (image_id);
