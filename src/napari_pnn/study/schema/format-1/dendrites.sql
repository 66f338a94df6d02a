-- Edited through history.Edit, like points.
CREATE TABLE dendrites (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    number INTEGER NOT NULL,
    legs TEXT NOT NULL,
    origin TEXT NOT NULL,
    status TEXT NOT NULL,
    complete INTEGER NOT NULL
);
CREATE INDEX dendrites_by_image ON dendrites (image_id);
