-- name: vouch
INSERT INTO vouches (run_digest, result_digest, operator)
SELECT unnest($1::text[]), $2, $3
ON CONFLICT DO NOTHING;

-- name: unvouch
DELETE FROM vouches
WHERE result_digest IN (SELECT digest FROM signed_results WHERE runner_key = $1)
RETURNING run_digest;

-- name: unsupported_runs
-- What a runner measured, and no other vouches for.
SELECT id FROM runs
WHERE digest IN (SELECT unnest(runs) FROM signed_results WHERE runner_key = $1)
    AND ($2::text[] IS NULL OR digest = ANY($2))
    AND retraction IS NULL AND NOT EXISTS (SELECT FROM vouches WHERE run_digest = runs.digest)
ORDER BY id;

-- name: judged_by
SELECT claim, bool_or(verdict = 'incorrect') AS disputed FROM reruns
WHERE runner_key = $1 AND verdict IN ('confirmed', 'slower', 'incorrect')
GROUP BY claim ORDER BY claim;

-- name: standing_verdicts
-- Newest first.
SELECT verdict FROM reruns JOIN runners ON runners.public_key = runner_key
WHERE claim = $1 AND verdict IS NOT NULL AND revoked_at IS NULL
ORDER BY started_at DESC, id DESC;

-- name: lock_run
SELECT * FROM runs WHERE id = $1 FOR NO KEY UPDATE;

-- name: mark_run
UPDATE runs SET flags = $2, disputed = $3 WHERE id = $1;
