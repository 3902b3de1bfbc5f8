-- name: in_flight
SELECT id, priority FROM reruns WHERE state IN ('queued', 'running') AND fingerprint = $1;

-- name: queue_length
SELECT count(*) FROM reruns WHERE state = 'queued';

-- name: forget_rejections
DELETE FROM reruns WHERE state = 'rejected' AND created_at < now() - interval '7 days';
