-- name: imports
SELECT * FROM imports ORDER BY id DESC LIMIT $1;

-- name: import
SELECT * FROM imports WHERE id = $1::bigint;

-- name: mark_undone
UPDATE imports SET undone_at = now() WHERE id = $1;

-- name: last_change
SELECT coalesce(max(id), 0) FROM run_changes;

-- name: disown_records
UPDATE raw_records SET authority = -1 WHERE import_id = $1 RETURNING run_id, source, scope, key;

-- name: drop_annotations
DELETE FROM annotations WHERE import_id = $1 RETURNING *;

-- name: drop_snapshots
-- Gives the rows that they may have missed.
WITH dropped AS (DELETE FROM listing_snapshots WHERE import_id = $1 RETURNING source, scope)
SELECT DISTINCT source, scope, key FROM raw_records
WHERE (source, scope) IN (SELECT * FROM dropped) AND authority >= 0;

-- name: drop_what_came_along
WITH keys AS (DELETE FROM import_keys WHERE import_id = $1),
    notes AS (DELETE FROM attestations WHERE import_id = $1)
DELETE FROM run_bundles WHERE import_id = $1 RETURNING run_digest;

-- name: run_ids
SELECT id FROM runs WHERE digest = ANY($1);

-- name: announced
SELECT unnest(run_ids), kind FROM run_changes WHERE id > $1 AND kind <> 'amended' ORDER BY id;

-- name: leaders
SELECT leader_id, next.id FROM groups
LEFT JOIN LATERAL (
    SELECT id FROM runs WHERE group_id = groups.id AND eligible
    ORDER BY value, observed_at, digest LIMIT 1
) AS next ON true
WHERE groups.id IN (SELECT group_id FROM run_changes WHERE id > $1)
    AND leader_id IS DISTINCT FROM next.id
ORDER BY size DESC, key;
