-- name: receipt
SELECT fingerprint, rerun_id FROM rerun_receipts WHERE requester = $1 AND key = $2;

-- name: add_receipt
INSERT INTO rerun_receipts (requester, key, fingerprint, rerun_id) VALUES ($1, $2, $3, $4);

-- name: in_flight
SELECT id, priority FROM reruns WHERE state IN ('queued', 'running') AND fingerprint = $1;

-- name: queue_length
SELECT count(*) FROM reruns WHERE state = 'queued';

-- name: forget_receipts
DELETE FROM rerun_receipts WHERE created_at < now() - interval '24 hours';

-- name: forget_rejections
DELETE FROM reruns WHERE state = 'rejected' AND created_at < now() - interval '7 days';
