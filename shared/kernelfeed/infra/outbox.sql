-- name: add
INSERT INTO outbox (stream, body, traceparent) VALUES ($1, $2, $3);

-- name: any_waiting
SELECT EXISTS (SELECT FROM outbox WHERE stream <> ALL($1));

-- name: take
SELECT id, stream, body, traceparent FROM outbox
WHERE stream <> ALL($1) ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED;

-- name: forget
DELETE FROM outbox WHERE id = ANY($1);
