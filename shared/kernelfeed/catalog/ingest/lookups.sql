-- name: manifest
SELECT body FROM manifests WHERE digest = $1;

-- name: operations
SELECT slug, name, body FROM operations JOIN manifests USING (digest)
WHERE slug = $1 ORDER BY created_at, digest;

-- name: known_runs
SELECT digest FROM runs WHERE digest = ANY($1);

-- name: live_runs
SELECT key, digest FROM raw_records JOIN runs ON runs.id = run_id
WHERE raw_records.source = $1 AND scope = $2 AND key = ANY($3) AND superseded_by IS NULL;

-- name: runner
SELECT FROM runners WHERE public_key = $1 AND revoked_at IS NULL;

-- name: unsettled_results
-- One whose claim is missing waits for a later import.
SELECT FROM signed_results
WHERE NOT settled
    AND (claim_digest IS NULL OR EXISTS (SELECT FROM runs WHERE digest = claim_digest))
LIMIT 1;
