-- name: measuring
SELECT id, lease, worker, progress, missed_at FROM reruns WHERE state = 'running' AND NOT measured;

-- name: heard
UPDATE reruns SET silence = 0, missed_at = NULL, progress = $3
WHERE id = $1 AND lease = $2 AND state = 'running' AND NOT measured;

-- name: missed
-- A long gap between two looks means that the scheduler was blind, not that the worker was silent.
UPDATE reruns SET
    silence = silence + least(1, coalesce(extract(epoch FROM clock_timestamp() - missed_at), 0)),
    missed_at = clock_timestamp()
WHERE id = $1 AND lease = $2
RETURNING silence;
