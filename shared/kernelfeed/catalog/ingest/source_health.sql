-- name: lock
INSERT INTO sources (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = excluded.name;

-- name: record_pass
-- A report that arrives after a newer one changes nothing but the time of the last success.
UPDATE sources SET
    last_pass_at = greatest(last_pass_at, $2),
    last_success_at = greatest(last_success_at, CASE WHEN $3::text IS NULL THEN $2::timestamptz END),
    pass_failure = CASE WHEN last_pass_at > $2 THEN pass_failure ELSE $3 END,
    notice = CASE WHEN last_pass_at > $2 THEN notice ELSE $4 END
WHERE name = $1;

-- name: reasons
SELECT reason AS announced,
    coalesce(pass_failure, (SELECT min(fault) FROM rolls WHERE source = $1)) AS current
FROM sources WHERE name = $1;

-- name: announce
UPDATE sources SET reason = $2 WHERE name = $1;
