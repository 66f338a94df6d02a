-- Blind rating. A round keeps its own copy of all that was shown.
CREATE TABLE rounds (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    code TEXT NOT NULL,
    scope TEXT NOT NULL,
    pixel_um REAL NOT NULL,
    display_low REAL NOT NULL,
    display_high REAL NOT NULL,
    settings TEXT NOT NULL,
    hides_study INTEGER NOT NULL DEFAULT 0,
    times_revealed INTEGER NOT NULL DEFAULT 0,
    unblinded INTEGER REFERENCES log
);

CREATE TABLE round_nets (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    round_id INTEGER NOT NULL REFERENCES rounds,
    code TEXT NOT NULL,
    in_gallery INTEGER NOT NULL,
    point_id INTEGER NOT NULL,
    image TEXT NOT NULL,
    animal TEXT NOT NULL,
    "group" TEXT NOT NULL,
    pattern INTEGER NOT NULL,
    pixels BLOB NOT NULL -- .npy, 8 bits over the round's display range
);
CREATE INDEX round_nets_by_round ON round_nets (round_id);

CREATE TABLE raters (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    round_id INTEGER NOT NULL REFERENCES rounds,
    name TEXT NOT NULL,
    sequence TEXT NOT NULL,
    galleries TEXT NOT NULL,
    finished INTEGER NOT NULL DEFAULT 0,
    UNIQUE (round_id, name)
);

CREATE TABLE ratings (
    rater_id INTEGER NOT NULL REFERENCES raters,
    position INTEGER NOT NULL,
    net_id INTEGER NOT NULL REFERENCES round_nets,
    answer TEXT NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (rater_id, position)
);

CREATE TABLE descriptions (
    rater_id INTEGER NOT NULL REFERENCES raters,
    gallery TEXT NOT NULL,
    answers TEXT NOT NULL,
    time TEXT NOT NULL,
    PRIMARY KEY (rater_id, gallery)
);
