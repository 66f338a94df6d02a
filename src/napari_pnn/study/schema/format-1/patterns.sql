-- All images and analysed nets as one row of text. Whether patterns are outdated is asked after
-- every click, and this is read without making a record of each of 10,000 nets.
CREATE VIEW net_census AS SELECT
    0 AS id,
    (
        SELECT group_concat(line) FROM (
            SELECT printf('%d %s %d %d %d %.6f', id, fingerprint, series, channel, time, pixel_um)
            AS line FROM images ORDER BY id
        )
    ) AS images,
    (
        SELECT group_concat(line) FROM (
            SELECT printf('%d %d %d %d', id, z * 1000, y * 1000, x * 1000) AS line
            FROM points WHERE status = 'accepted' AND excluded = '' ORDER BY id
        )
    ) AS nets;
