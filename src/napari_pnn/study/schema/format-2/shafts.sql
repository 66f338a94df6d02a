ALTER TABLE images ADD COLUMN dark_on_light INTEGER NOT NULL DEFAULT 0;
-- A digest of all that a proposed dendrite was made from.
ALTER TABLE dendrites ADD COLUMN key TEXT NOT NULL DEFAULT '';
