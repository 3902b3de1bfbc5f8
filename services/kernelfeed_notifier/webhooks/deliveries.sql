-- name: due
-- A test event, whose sequence is zero, goes first.
SELECT id, sequence, attempts, created_at, body FROM deliveries
WHERE subscription_id = $1 AND state = 'pending' AND next_attempt_at <= now()
ORDER BY sequence, id LIMIT $2;

-- name: log
INSERT INTO deliveries (
    subscription_id, id, sequence, event_id, type, state, attempts, status, error,
    created_at, attempted_at, next_attempt_at, body
)
SELECT * FROM unnest(
    $1::uuid[], $2::uuid[], $3::bigint[], $4::uuid[], $5::text[], $6::text[], $7::integer[],
    $8::integer[], $9::text[], $10::timestamptz[], $11::timestamptz[], $12::timestamptz[],
    $13::bytea[]
)
ON CONFLICT (subscription_id, id) DO UPDATE SET
    (state, attempts, status, error, attempted_at, next_attempt_at, body) = (
        excluded.state, excluded.attempts, excluded.status, excluded.error,
        excluded.attempted_at, excluded.next_attempt_at, excluded.body
    );
