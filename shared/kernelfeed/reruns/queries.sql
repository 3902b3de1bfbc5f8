-- name: claim
SELECT ranked_runs.*,
    (SELECT body FROM manifests WHERE digest = groups.operation_digest) AS operation_body,
    (SELECT body FROM manifests WHERE digest = groups.workload_digest) AS workload_body,
    (SELECT body FROM manifests WHERE digest = groups.protocol_digest) AS protocol_body,
    (SELECT body FROM manifests WHERE digest = groups.environment_digest) AS environment_body
FROM ranked_runs JOIN groups ON groups.id = group_id
WHERE ranked_runs.id = $1 OR ranked_runs.digest = $2;

-- name: vouch
INSERT INTO vouches (run_digest, result_digest, operator)
SELECT unnest($1::text[]), $2, $3
ON CONFLICT DO NOTHING;

-- name: unvouch
DELETE FROM vouches
WHERE result_digest IN (SELECT digest FROM signed_results WHERE runner_key = $1)
RETURNING run_digest;

-- name: add_audit
INSERT INTO audits (run_digest, result_digest, finding, code, beside_an_error)
VALUES ($1, $2, $3, $4, $5)
ON CONFLICT DO NOTHING;

-- name: audited_alike
SELECT run_digest FROM audits WHERE result_digest = ANY($1)
UNION
SELECT run_digest FROM audits WHERE finding = 'passed' AND code IN (
    SELECT code FROM audits WHERE result_digest = ANY($1) AND finding <> 'passed'
);

-- name: results_of_runner
SELECT digest FROM signed_results WHERE runner_key = $1;

-- name: drop_audits
DELETE FROM audits WHERE result_digest = ANY($1);

-- name: findings
SELECT DISTINCT finding FROM audits JOIN runs ON runs.digest = run_digest WHERE runs.id = $1;

-- name: failed_by
SELECT id FROM audits JOIN runs ON runs.digest = run_digest
WHERE result_digest = $1 AND finding = 'fails_audit';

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

-- name: verdicts_in_force
-- Newest first.
SELECT verdict FROM reruns JOIN runners ON runners.public_key = runner_key
WHERE claim = $1 AND verdict IS NOT NULL AND revoked_at IS NULL
ORDER BY started_at DESC, id DESC;

-- name: entry_that_brought
SELECT entry_id FROM signed_results WHERE digest = $1;

-- name: result_is_known
SELECT EXISTS (SELECT FROM signed_results WHERE rerun_id = $1)
    OR EXISTS (SELECT FROM reruns WHERE id = $1);

-- name: add_result
INSERT INTO signed_results (
    digest, rerun_id, runner_key, body, entry_id, bundle_digest, claim_digest, reviewed, runs,
    traceparent
)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: result
SELECT result.*, bundle.body AS bundle, bundle.media_type, operator, revoked_at
FROM signed_results AS result
JOIN artifacts AS bundle ON bundle.digest = bundle_digest
JOIN runners ON runners.public_key = runner_key
WHERE result.digest = $1;

-- name: results_to_export
SELECT result.body, bundle.body AS bundle, bundle.media_type,
    -- A bundle may be shared by a later request, which leaves this one's log as it was.
    NOT EXISTS (
        SELECT FROM unnest(ARRAY[bundle_digest, (SELECT log FROM reruns WHERE id = rerun_id)]) AS part
        WHERE part IS NOT NULL AND NOT EXISTS (
            SELECT FROM artifact_readers WHERE digest = part AND reader = 'everyone'
        )
    ) AND result.settled AS public,
    coalesce(claim.accepted AND NOT claim.disputed, result.reviewed) AS reviewed
FROM signed_results AS result
JOIN runners ON runners.public_key = runner_key AND revoked_at IS NULL
JOIN artifacts AS bundle ON bundle.digest = bundle_digest
LEFT JOIN runs AS claim ON claim.digest = claim_digest
ORDER BY rerun_id;

-- name: add_runner
INSERT INTO runners (public_key, name, operator) VALUES ($1, $2, $3) RETURNING *;

-- name: runners
SELECT * FROM runners ORDER BY created_at, name;

-- name: runner_by_key
SELECT * FROM runners WHERE public_key = $1;

-- name: find_runner
-- By name or key. Of those that have had one name, the one in use.
SELECT * FROM runners WHERE name = $1 OR public_key = lower($1)
ORDER BY revoked_at DESC NULLS FIRST LIMIT 1;

-- name: active_runners
SELECT * FROM runners WHERE public_key = ANY($1) AND revoked_at IS NULL;

-- name: revoke_runner
UPDATE runners SET revoked_at = coalesce(revoked_at, now()) WHERE public_key = $1 RETURNING *;

-- name: attempts_of_runner
SELECT * FROM reruns WHERE state = 'running' AND runner_key = $1;

-- name: select_reruns
SELECT reruns.*, runners.name AS runner, runners.operator,
    (SELECT source FROM runs WHERE runs.id = claim) AS claim_source,
    state = 'finished' AND runners.revoked_at IS NOT NULL AS withdrawn
FROM reruns LEFT JOIN runners ON runners.public_key = runner_key
WHERE {where} ORDER BY reruns.id DESC LIMIT $1;

-- name: withdrawn_among
SELECT id FROM reruns JOIN runners ON runners.public_key = runner_key
WHERE id = ANY($1) AND state = 'finished' AND revoked_at IS NOT NULL;

-- name: rerun_row
SELECT * FROM reruns WHERE id = $1;

-- name: insert_rerun
INSERT INTO reruns ({columns}) VALUES ({values});

-- name: update_rerun
UPDATE reruns SET ({columns}) = ROW({values}) WHERE id = $1;

-- name: queues
SELECT route,
    count(*) FILTER (WHERE state = 'queued') AS queued,
    count(*) FILTER (WHERE state = 'running') AS running,
    extract(epoch FROM clock_timestamp() - min(created_at))::float8 AS oldest_seconds
FROM reruns WHERE state IN ('queued', 'running') GROUP BY route ORDER BY route;

-- name: waiting
SELECT id, requester, route, precedence, priority, extract(epoch FROM waiting_since)::float8,
    operation, needs
FROM reruns WHERE state = 'queued';

-- name: end_turn
UPDATE reruns SET waiting_since = (SELECT clock_timestamp())
WHERE state = 'queued' AND requester = $1 AND route = ANY($2);

-- name: attached
SELECT machines, sweep_due > clock_timestamp() FROM attached_workers;

-- name: note_workers
UPDATE attached_workers SET machines = $1 WHERE machines <> $1;

-- name: note_sweep
-- A busy scheduler sweeps five times a second, and need not write as often.
UPDATE attached_workers SET sweep_due = now() + $1::interval
WHERE sweep_due < now() + $1::interval - interval '2 seconds';

-- name: recent_durations
SELECT hardware, operation, extract(epoch FROM finished_at - started_at)::float8
FROM reruns WHERE state = 'finished' AND hardware IS NOT NULL ORDER BY id DESC LIMIT 100;

-- name: being_measured
SELECT worker, operation, extract(epoch FROM clock_timestamp() - started_at)::float8
FROM reruns WHERE state = 'running' AND NOT measured;

-- name: of_revoked_keys
SELECT * FROM reruns
WHERE state IN ('queued', 'running') AND NOT measured
    AND requester IN (SELECT id::text FROM api_keys WHERE revoked_at IS NOT NULL)
ORDER BY id;

-- name: in_flight
SELECT id, priority FROM reruns
WHERE state IN ('queued', 'running') AND fingerprint = $1 AND requester = $2;

-- name: private_in_flight
SELECT id FROM reruns WHERE private AND state IN ('queued', 'running');

-- name: queue_lengths
SELECT count(*), count(*) FILTER (WHERE requester = $1) FROM reruns WHERE state = 'queued';

-- name: forget_rejections
DELETE FROM reruns WHERE state = 'rejected' AND created_at < now() - interval '7 days';

-- name: earlier_answer
SELECT fingerprint, rerun_id FROM idempotency_keys WHERE requester = $1 AND key = $2;

-- name: keep_answer
INSERT INTO idempotency_keys (requester, key, fingerprint, rerun_id) VALUES ($1, $2, $3, $4);

-- name: forget_old_answers
DELETE FROM idempotency_keys WHERE created_at < now() - interval '24 hours';
