-- name: entry_that_brought
SELECT entry_id FROM signed_results WHERE digest = $1;

-- name: is_known
SELECT EXISTS (SELECT FROM signed_results WHERE rerun_id = $1)
    OR EXISTS (SELECT FROM reruns WHERE id = $1);

-- name: add
INSERT INTO signed_results (
    digest, rerun_id, runner_key, body, entry_id, bundle_digest, claim_digest, reviewed, runs,
    traceparent
)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: read
SELECT result.*, bundle.body AS bundle, operator, revoked_at
FROM signed_results AS result
JOIN artifacts AS bundle ON bundle.digest = bundle_digest
JOIN runners ON runners.public_key = runner_key
WHERE result.digest = $1;

-- name: export
SELECT result.body, bundle.body AS bundle,
    coalesce(claim.accepted AND NOT claim.disputed, result.reviewed) AS reviewed
FROM signed_results AS result
JOIN runners ON runners.public_key = runner_key AND revoked_at IS NULL
JOIN artifacts AS bundle ON bundle.digest = bundle_digest
LEFT JOIN runs AS claim ON claim.digest = claim_digest
ORDER BY rerun_id;
