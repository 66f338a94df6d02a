-- A person's word on whether two days' points are one spine. Other links are computed.
CREATE TABLE mends (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL REFERENCES images,
    point_id INTEGER NOT NULL,
    earlier_point_id INTEGER NOT NULL,
    is_same INTEGER NOT NULL
);
CREATE INDEX mends_by_image ON mends (image_id);
