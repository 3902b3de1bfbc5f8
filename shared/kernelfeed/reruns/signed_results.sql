-- name: export
SELECT result.body, bundle.body AS bundle,
    coalesce(claim.accepted AND NOT claim.disputed, result.reviewed) AS reviewed
FROM signed_results AS result
JOIN runners ON runners.public_key = runner_key AND revoked_at IS NULL
JOIN artifacts AS bundle ON bundle.digest = bundle_digest
LEFT JOIN runs AS claim ON claim.digest = claim_digest
ORDER BY rerun_id;
