-- name: last_change
SELECT coalesce(max(id), 0) FROM run_changes;

-- name: mark_backfill
UPDATE run_changes SET backfill = run_ids, is_first_scrape = true WHERE id > $1;

-- name: all_authors
SELECT author FROM authors;

-- name: key_authors
UPDATE authors SET key = keyed.key FROM unnest($1::text[], $2::text[]) AS keyed (author, key)
WHERE authors.author = keyed.author;

-- name: drop_overreached
DELETE FROM annotations WHERE overreached RETURNING *;

-- name: unlisted_runs
-- Those that a group is named for come first, and so keep it.
SELECT runs.id FROM runs JOIN groups ON groups.id = group_id
WHERE runs.id IN (SELECT run_id FROM raw_records WHERE listing = '')
ORDER BY runs.operation <> groups.operation, runs.id;

-- name: runs_in_doubt
-- Rows that have had several versions, that only a file has listed, or whose date cannot be.
SELECT run_id AS id FROM raw_records WHERE run_id IS NOT NULL AND (source, scope, key) IN (
    SELECT source, scope, key FROM raw_records WHERE listing <> '' GROUP BY source, scope, key
    HAVING count(*) > 1 OR (
        max(authority) < 5 AND (source, scope) IN (SELECT source, scope FROM listing_snapshots)
    )
)
UNION
SELECT id FROM runs WHERE observed_at NOT BETWEEN '2006-01-01' AND now();

-- name: fastest
SELECT first.id FROM groups, LATERAL (
    SELECT id FROM runs WHERE group_id = groups.id AND eligible ORDER BY value, observed_at LIMIT 1
) AS first;

-- name: failed_runs
SELECT id FROM runs WHERE status <> 'passed';

-- name: place_records
UPDATE raw_records SET
    (scope, twin, key, provisional, authority, owner)
        = (place.scope, place.scope, place.key, place.provisional, place.authority, '')
FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::boolean[], $6::smallint[])
    AS place (run_id, fingerprint, scope, key, provisional, authority)
WHERE (raw_records.run_id, raw_records.fingerprint) = (place.run_id, place.fingerprint);

-- name: bundles_of_reruns
SELECT id, body FROM runs JOIN run_bundles ON run_digest = runs.digest
JOIN artifacts ON artifacts.digest = bundle_digest
WHERE id = ANY($1) AND source = 'kernelfeed';

-- name: reword_record
UPDATE raw_records SET body = $3 WHERE (run_id, fingerprint) = ($1, $2) AND source = 'kernelfeed';

-- name: faulty_listings
SELECT DISTINCT source, scope, listing FROM listing_snapshots WHERE fault IS NOT NULL;

-- name: clear_fault
WITH cleared AS (
    UPDATE listing_snapshots SET fault = NULL WHERE (source, scope, listing) = ($1, $2, $3)
)
SELECT DISTINCT key FROM raw_records WHERE (source, scope, listing) = ($1, $2, $3);
