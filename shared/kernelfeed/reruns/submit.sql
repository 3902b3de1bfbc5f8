-- name: in_flight
SELECT id, priority FROM reruns WHERE state IN ('queued', 'running') AND fingerprint = $1;

-- name: queue_length
SELECT count(*) FROM reruns WHERE state = 'queued';

-- name: forget_rejections
DELETE FROM reruns WHERE state = 'rejected' AND created_at < now() - interval '7 days';

-- name: find
SELECT fingerprint, rerun_id FROM idempotency_keys WHERE requester = $1 AND key = $2;

-- name: add
INSERT INTO idempotency_keys (requester, key, fingerprint, rerun_id) VALUES ($1, $2, $3, $4);

-- name: forget_old
DELETE FROM idempotency_keys WHERE created_at < now() - interval '24 hours';
