-- name: queued
SELECT id, route, hardware, reason FROM reruns WHERE state = 'queued' ORDER BY priority DESC, id;

-- name: explain
UPDATE reruns SET reason = why.reason
FROM unnest($1::uuid[], $2::text[]) AS why (id, reason)
WHERE reruns.id = why.id AND state = 'queued';
