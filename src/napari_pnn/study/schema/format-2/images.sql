ALTER TABLE images ADD COLUMN planes_from TEXT NOT NULL DEFAULT '';
ALTER TABLE images ADD COLUMN aspect REAL NOT NULL DEFAULT 1;
-- A removed image keeps its rows, so that all the work on it can come back.
ALTER TABLE images ADD COLUMN removed INTEGER NOT NULL DEFAULT 0;

DROP VIEW net_census;
CREATE VIEW net_census AS SELECT
    0 AS id,
    (
        SELECT group_concat(line) FROM (
            SELECT printf('%d %s %d %d %d %.6f', id, fingerprint, series, channel, time, pixel_um)
            AS line FROM images WHERE NOT removed ORDER BY id
        )
    ) AS images,
    (
        SELECT group_concat(line) FROM (
            SELECT printf('%d %d %d %d', id, z * 1000, y * 1000, x * 1000) AS line
            FROM points WHERE status = 'accepted' AND excluded = '' ORDER BY id
        )
    ) AS nets;
